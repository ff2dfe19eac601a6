//! Reads and writes XML. Text gets into a reply only through `xml!`, which escapes it.

use std::fmt::Write;

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_XML_ITEMS;

/// A piece of well-formed XML.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Xml(pub(super) String);

impl Xml {
    pub fn into_string(self) -> String {
        self.0
    }
}

impl FromIterator<Self> for Xml {
    fn from_iter<I: IntoIterator<Item = Self>>(pieces: I) -> Self {
        Self(pieces.into_iter().map(|piece| piece.0).collect())
    }
}

/// A value that can stand in an element or in an attribute's quotes.
pub trait ToXml {
    fn to_xml(&self) -> String;
}

impl ToXml for Xml {
    fn to_xml(&self) -> String {
        self.0.clone()
    }
}

impl<T: ToXml> ToXml for Option<T> {
    fn to_xml(&self) -> String {
        self.as_ref().map(T::to_xml).unwrap_or_default()
    }
}

impl<T: ToXml + ?Sized> ToXml for &T {
    fn to_xml(&self) -> String {
        T::to_xml(self)
    }
}

impl ToXml for str {
    fn to_xml(&self) -> String {
        self.chars().fold(String::new(), |mut text, letter| {
            match letter {
                '<' => text.push_str("&lt;"),
                '>' => text.push_str("&gt;"),
                '&' => text.push_str("&amp;"),
                '"' | '\'' | '\t' | '\n' | '\r' => _ = write!(text, "&#{};", u32::from(letter)),
                // XML 1.0 has no way to write these.
                '\0'..' ' | '\u{fffe}' | '\u{ffff}' => text.push(char::REPLACEMENT_CHARACTER),
                _ => text.push(letter),
            }
            text
        })
    }
}

macro_rules! as_displayed {
    ($($kind:ty),*) => {
        $(impl ToXml for $kind {
            fn to_xml(&self) -> String {
                self.to_string().as_str().to_xml()
            }
        })*
    };
}
as_displayed!(String, bool, i8, i16, u16, u32, u64, usize, f32);

/// Works as `format!` does, but escapes every argument that is not `Xml`. `concat!` rules out arguments that are
/// captured by name, which would not be escaped.
macro_rules! xml {
    ($template:literal $(, $argument:expr)* $(,)?) => {
        $crate::server::onvif::xml::Xml(format!(concat!($template) $(, $crate::server::onvif::xml::ToXml::to_xml(&$argument))*))
    };
}
pub(super) use xml;

/// An element of a request. Its children and attributes are found by their local names, since clients often give
/// them the wrong namespace.
#[derive(Clone, Debug, Default)]
pub struct XmlElement {
    pub name: String,
    pub namespace: String,
    pub text: String,
    attributes: Vec<(String, String)>,
    pub children: Vec<Self>,
}

impl XmlElement {
    /// Parses a document, and returns its root.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        with_document(bytes, |document| Self::of(document.root_element()))
    }

    fn of(node: roxmltree::Node) -> Self {
        Self {
            name: node.tag_name().name().to_owned(),
            // A long namespace would otherwise be copied into each of its elements.
            namespace: node.tag_name().namespace().unwrap_or_default().chars().take(128).collect(),
            text: node.children().filter(roxmltree::Node::is_text).filter_map(|child| child.text()).collect(),
            attributes: node.attributes().map(|pair| (pair.name().to_owned(), pair.value().to_owned())).collect(),
            children: node.children().filter(roxmltree::Node::is_element).map(Self::of).collect(),
        }
    }

    /// Follows a path of names that are separated by slashes.
    pub fn find(&self, path: &str) -> Option<&Self> {
        path.split('/').try_fold(self, |element, name| element.children.iter().find(|child| child.name == name))
    }

    /// Returns the trimmed text at a path, unless it is missing or empty.
    pub fn value(&self, path: &str) -> Option<&str> {
        Some(self.find(path)?.text.trim()).filter(|text| !text.is_empty())
    }

    /// Returns the boolean at a path, unless it is missing.
    pub fn flag(&self, path: &str) -> Option<bool> {
        self.value(path).map(|text| text == "1" || text.eq_ignore_ascii_case("true"))
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, value)| value.trim())
    }
}

/// Returns the names that a document's first `element` lists, each after its namespace if its prefix is declared.
pub fn qualified_names(bytes: &[u8], element: &str) -> Result<Vec<(Option<String>, String)>> {
    with_document(bytes, |document| {
        let Some(list) = document.descendants().find(|node| node.tag_name().name() == element) else {
            return Vec::new();
        };
        let resolve = |word: &str| match word.rsplit_once(':') {
            Some((prefix, name)) => (list.lookup_namespace_uri(Some(prefix)).map(str::to_owned), name.to_owned()),
            None => (None, word.to_owned()),
        };
        list.text().unwrap_or_default().split_whitespace().map(resolve).collect()
    })
}

/// Parses a document for `read`. A DTD is refused, and with it all entities.
fn with_document<T>(bytes: &[u8], read: impl FnOnce(&roxmltree::Document) -> T) -> Result<T> {
    // The parser recurses into elements, and compares each attribute with every other.
    if memchr::memchr2_iter(b'<', b'=', bytes).count() > MAX_XML_ITEMS {
        return Err(Error::invalid(format!("the XML has too many tags and attributes; the limit is {MAX_XML_ITEMS}")));
    }
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    // Some clients send a line break before the declaration, or a C string's NUL after the end.
    let document = roxmltree::Document::parse(text.trim_start().trim_end_matches('\0'));
    let document = document.map_err(|error| Error::invalid(format!("bad XML: {:.200}", error.to_string())))?;
    Ok(read(&document))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_as_it_was() {
        let text = "<a b='c'>&amp;\"]]>\té\n世界";
        let parsed = XmlElement::parse(xml!("<a b=\"x{0}x\">{0}{1}</a>", text, xml!("<c/>")).0.as_bytes()).unwrap();
        assert_eq!((parsed.text.as_str(), parsed.children.len()), (text, 1));
        assert_eq!(parsed.attribute("b"), Some(format!("x{text}x").as_str()));
        assert_eq!(
            XmlElement::parse(xml!("<a>{}</a>", "\0\u{1b}\u{ffff}").0.as_bytes()).unwrap().text,
            "\u{fffd}".repeat(3)
        );
    }

    #[test]
    fn the_deepest_nesting_fits_the_stack_and_entities_are_refused() {
        let nested = |depth: usize| XmlElement::parse(("<a>".repeat(depth) + &"</a>".repeat(depth)).as_bytes());
        assert!(nested(MAX_XML_ITEMS / 2).is_ok() && nested(MAX_XML_ITEMS / 2 + 1).is_err());
        assert!(XmlElement::parse("<a>".repeat(MAX_XML_ITEMS).as_bytes()).is_err());
        assert!(XmlElement::parse(b"<!DOCTYPE a [<!ENTITY b \"c\">]><a>&b;</a>").is_err());
    }
}

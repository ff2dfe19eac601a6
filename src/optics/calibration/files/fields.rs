//! Finds the cameras in a file's tree, and the values that belong to each camera.

use super::camera_names::{self, CameraNames};
use super::keys::{CanonicalKey, ID_KEYS, is_group, meaning};
use super::tree::{TreeNode, normalise};
use crate::base::error::{Error, Result};
use crate::base::limits::{MAX_CALIBRATION_CAMERAS, MAX_CALIBRATION_DEPTH};

/// A value in the file whose key was recognised.
pub struct Field<'a> {
    /// The path of enclosing keys that could name a camera. The value applies to every camera at or below that path.
    scope: Vec<String>,
    meaning: CanonicalKey,
    /// The key as the file spells it.
    pub key: &'a str,
    pub node: &'a TreeNode,
}

/// Walks the tree, and appends each value with a recognised key to `fields`.
fn gather<'a>(node: &'a TreeNode, scope: &[String], fields: &mut Vec<Field<'a>>) {
    match node {
        TreeNode::Text(_) => {}
        TreeNode::List(items) => {
            for (index, item) in items.iter().enumerate().filter(|(_, item)| item.has_keys()) {
                let scope = [scope, &[format!("cam{index}")]].concat();
                let ids = ID_KEYS.split_whitespace().filter_map(|key| Some((key, item.get(key)?)));
                for (key, node) in ids.filter(|(_, node)| !node.is_empty() && !node.text().is_empty()) {
                    fields.push(Field {
                        scope: scope.clone(),
                        meaning: CanonicalKey { name: "id", rank: 0 },
                        key,
                        node,
                    });
                }
                gather(item, &scope, fields);
            }
        }
        TreeNode::Map(pairs) => {
            for (key, node) in pairs.iter().filter(|(_, node)| !node.is_empty()) {
                // ORB-SLAM and older stella_vslam files nest their keys with dots, as in `Camera.fx`.
                let mut parts: Vec<String> = key.splitn(4, '.').map(normalise).collect();
                let last = parts.pop().unwrap_or_default();
                let mut scope = scope.to_vec();
                scope.extend(parts.into_iter().filter(|part| !is_group(part)));
                let is_whole = last == "roi" || last.ends_with("polyparameters");
                if node.has_keys() && !is_whole {
                    scope.extend((!is_group(&last)).then_some(last));
                    if scope.len() <= MAX_CALIBRATION_DEPTH {
                        gather(node, &scope, fields);
                    }
                } else if let Some((meaning, camera)) = meaning(&last, node.is_scalar())
                    .or_else(|| meaning(&last, !node.is_scalar()).filter(|_| is_unmistakable(&last, node)))
                {
                    scope.extend(camera.map(str::to_owned));
                    fields.push(Field { scope, meaning, key, node });
                }
            }
        }
    }
}

/// Returns whether a key is specific enough to be trusted when its value has the wrong length. Such a value is then
/// read or refused, and never ignored.
fn is_unmistakable(key: &str, node: &TreeNode) -> bool {
    let is_word = node.text().starts_with(char::is_alphabetic);
    if is_word { key.contains("model") || key.contains("type") } else { key.len() > 6 }
}

/// The values that apply to one camera of a file. They are looked up by the canonical names in `keys.rs`.
pub struct Fields<'a> {
    /// The values, sorted so that the most deeply nested come first, and then the preferred spellings.
    all: Vec<Field<'a>>,
    scope: Vec<String>,
    /// The names of all the cameras in the file.
    pub cameras: Vec<String>,
    /// The index of this camera in `cameras`.
    pub index: usize,
}

impl<'a> Fields<'a> {
    /// Collects the values of the camera that `wanted` names, or of the file's first camera.
    pub fn of_camera(tree: &'a TreeNode, wanted: Option<&str>) -> Result<Self> {
        let mut all = Vec::new();
        gather(tree, &[], &mut all);
        let mut scopes: Vec<&[String]> = Vec::new();
        for field in &all {
            let is_camera = ["cameramatrix", "fx", "fy", "pol", "unprojection", "cxoffset"]
                .contains(&field.meaning.name)
                || field.marks_surface()
                || normalise(field.node.text()).starts_with("equirect");
            if is_camera && !scopes.contains(&&field.scope[..]) {
                scopes.push(&field.scope);
            }
            if scopes.len() > MAX_CALIBRATION_CAMERAS {
                return Err(Error::invalid(format!("it holds more than {MAX_CALIBRATION_CAMERAS} cameras")));
            }
        }
        let Some(first) = scopes.first() else {
            return Err(Error::invalid(
                "no calibration found: it has no camera matrix (`camera_matrix`, `K`), `intrinsics` or `fx`",
            ));
        };
        let shared = (0..first.len().saturating_sub(1))
            .take_while(|&at| scopes.iter().all(|scope| scope.len() > at + 1 && scope[at] == first[at]))
            .count();
        let name = |scope: &&[String]| if scope.is_empty() { "camera".to_owned() } else { scope[shared..].join(".") };
        let names = |scope: &&[String]| {
            // The id of a whole rig, which several of its cameras share, names none of them.
            let is_own = |field: &&Field<'_>| {
                field.meaning.name == "id"
                    && scope.starts_with(&field.scope)
                    && scopes.iter().filter(|other| other.starts_with(&field.scope)).count() == 1
            };
            let ids = all.iter().filter(is_own).map(|field| camera_names::typable(field.node.text()));
            CameraNames { place: name(scope), ids: ids.collect() }
        };
        let names: Vec<CameraNames> = scopes.iter().map(names).collect();
        let index = wanted.map_or(Ok(0), |wanted| camera_names::find(&names, wanted))?;
        let cameras = camera_names::labels(&names);
        let scope = scopes[index].to_vec();
        all.retain(|field| scope.starts_with(&field.scope));
        all.sort_by_key(|field| (std::cmp::Reverse(field.scope.len()), field.meaning.rank));
        Ok(Self { all, scope, cameras, index })
    }

    /// Returns the value for a canonical name. The camera's own value wins over one from an enclosing scope.
    pub fn get(&self, name: &str) -> Option<&Field<'a>> {
        self.all.iter().find(|field| field.meaning.name == name)
    }

    /// Yields every value for a canonical name, in the innermost scope that has one.
    pub fn each(&self, name: &str) -> impl Iterator<Item = &Field<'a>> {
        let nearest = self.get(name).map(|field| (field.meaning.name, field.scope.len()));
        self.all.iter().filter(move |field| Some((field.meaning.name, field.scope.len())) == nearest)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Returns whether a value is in this camera's own scope. The top-level `R` of a stereo pair is not.
    pub fn owns(&self, name: &str) -> bool {
        self.get(name).is_some_and(|field| field.scope == self.scope)
    }

    /// Returns whether this camera is nested under a key.
    pub fn is_below(&self, key: &str) -> bool {
        self.scope.iter().any(|part| part == key)
    }

    /// Returns whether this camera is a surface in the settings of DeepStream's nvdewarper.
    pub fn is_surface(&self) -> bool {
        self.get("projectiontype").is_some_and(Field::marks_surface)
    }

    /// Returns the principal point, whether it is one list or has a key for each axis.
    pub fn centre(&self) -> Result<[f64; 2]> {
        let listed = if self.has("cx") { None } else { self.array("principalpoint")? };
        listed.map_or_else(|| Ok([self.required("cx")?, self.required("cy")?]), Ok)
    }

    /// Returns the numbers for a canonical name. It is an error if the file repeats them with other values.
    pub fn numbers(&self, name: &str) -> Result<Option<Vec<f64>>> {
        let Some(first) = self.get(name) else { return Ok(None) };
        let numbers = first.node.numbers().map_err(|error| first.error(error))?;
        // Two spellings may differ without conflict: `rows` and `w` may count other things, and `intrinsics` may repeat
        // a matrix in another form.
        let loose = ["width", "height"].contains(&name);
        let differs = |other: &&Field<'_>| {
            let same_key = other.meaning.rank == first.meaning.rank;
            other
                .node
                .numbers()
                .is_ok_and(|others| others != numbers && (same_key || (!loose && others.len() == numbers.len())))
        };
        match self.each(name).find(differs) {
            Some(other) => {
                Err(first.error(format!("it is given again as `{}` with another value; keep one", other.key)))
            }
            None => Ok(Some(numbers)),
        }
    }

    pub fn array<const N: usize>(&self, name: &str) -> Result<Option<[f64; N]>> {
        let miscounted = |numbers: Vec<f64>| self.error(name, format!("it holds {} numbers, not {N}", numbers.len()));
        self.numbers(name)?.map(|numbers| numbers.try_into().map_err(miscounted)).transpose()
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.array(name)?.map(|[number]| number))
    }

    pub fn required(&self, name: &str) -> Result<f64> {
        self.number(name)?.ok_or_else(|| Error::invalid(format!("`{name}` is missing, and the lens needs it")))
    }

    /// Returns an error about a value, which names its key as the file spells it.
    pub fn error(&self, name: &str, cause: impl ToString) -> Error {
        Error::invalid(cause.to_string()).about(format!("`{}`", self.get(name).map_or(name, |field| field.key)))
    }
}

impl Field<'_> {
    fn marks_surface(&self) -> bool {
        self.meaning.name == "projectiontype" && self.scope.last().is_some_and(|group| group.starts_with("surface"))
    }

    fn error(&self, cause: impl ToString) -> Error {
        Error::invalid(cause.to_string()).about(format!("`{}`", self.key))
    }
}

//! The two topics under which recorders expect motion. Each change of a view's motion is told under both.

use jiff::Timestamp;

use crate::server::onvif::soap::Fault;
use crate::server::onvif::time;
use crate::server::onvif::xml::{Xml, XmlElement, xml};

const CONCRETE_SET: &str = "http://www.onvif.org/ver10/tev/topicExpression/ConcreteSet";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topic {
    path: &'static str,
    /// The items that say where the motion is. Each has the view's name as its value.
    sources: &'static [&'static str],
    /// The item that says whether there is motion.
    state: &'static str,
}

const TOPICS: [Topic; 2] = [
    Topic {
        path: "RuleEngine/CellMotionDetector/Motion",
        sources: &["VideoSourceConfigurationToken", "VideoAnalyticsConfigurationToken", "Rule"],
        state: "IsMotion",
    },
    Topic { path: "VideoSource/MotionAlarm", sources: &["Source"], state: "State" },
];

/// Returns the topics that a subscription's filter lets through.
pub fn chosen_by(request: &XmlElement) -> Result<Vec<Topic>, Fault> {
    if request.value("Filter/MessageContent").is_some() {
        let reason = "messages cannot be filtered by their content; filter by topic, or give the view `onvif_listen`";
        return Err(Fault::of_notification("InvalidMessageContentExpressionFault", reason));
    }
    let Some(expression) = request.value("Filter/TopicExpression") else { return Ok(TOPICS.to_vec()) };
    let matches = |topic: &Topic, alternative: &str| {
        let path = alternative.trim().split_once(':').map_or(alternative.trim(), |(_, path)| path);
        match path.strip_suffix("//.").or(path.strip_suffix("//*")) {
            Some(parent) => format!("{}/", topic.path).starts_with(&format!("{parent}/")) || parent.is_empty(),
            None => path == topic.path,
        }
    };
    let chosen: Vec<_> =
        TOPICS.into_iter().filter(|topic| expression.split('|').any(|one| matches(topic, one))).collect();
    let reason =
        || format!("the filter matches no topic; there are tns1:{} and tns1:{}", TOPICS[0].path, TOPICS[1].path);
    if chosen.is_empty() { Err(Fault::of_notification("TopicNotSupportedFault", reason())) } else { Ok(chosen) }
}

impl Topic {
    /// Writes one notification. `operation` is `Initialized`, `Changed` or `Deleted`.
    pub fn message(&self, view: &str, has_motion: bool, operation: &str, at: Timestamp) -> Xml {
        let item = |name: &str, value: &str| xml!("<tt:SimpleItem Name=\"{}\" Value=\"{}\"/>", name, value);
        xml!(
            "<wsnt:NotificationMessage><wsnt:Topic Dialect=\"{}\">tns1:{}</wsnt:Topic><wsnt:Message>\
             <tt:Message UtcTime=\"{}\" PropertyOperation=\"{}\"><tt:Source>{}</tt:Source><tt:Data>{}</tt:Data></tt:Message>\
             </wsnt:Message></wsnt:NotificationMessage>",
            CONCRETE_SET,
            self.path,
            time::written(at),
            operation,
            Xml::from_iter(self.sources.iter().map(|name| item(name, view))),
            item(self.state, &has_motion.to_string())
        )
    }

    fn description(&self) -> Xml {
        let item = |name: &str, kind: &str| xml!("<tt:SimpleItemDescription Name=\"{}\" Type=\"{}\"/>", name, kind);
        let source = |name: &&str| item(name, if *name == "Rule" { "xs:string" } else { "tt:ReferenceToken" });
        let mut tree = xml!(
            "<tt:MessageDescription IsProperty=\"true\"><tt:Source>{}</tt:Source><tt:Data>{}</tt:Data></tt:MessageDescription>",
            Xml::from_iter(self.sources.iter().map(source)),
            item(self.state, "xs:boolean")
        );
        for (height, name) in format!("tns1:{}", self.path).rsplit('/').enumerate() {
            tree = xml!("<{0} wstop:topic=\"{1}\">{2}</{0}>", name, height == 0, tree);
        }
        tree
    }
}

/// Returns what `GetEventProperties` answers.
pub fn properties() -> Xml {
    xml!(
        "<tev:TopicNamespaceLocation>http://www.onvif.org/onvif/ver10/topics/topicns.xml</tev:TopicNamespaceLocation>\
         <wsnt:FixedTopicSet>true</wsnt:FixedTopicSet><wstop:TopicSet>{}</wstop:TopicSet>\
         <wsnt:TopicExpressionDialect>{}</wsnt:TopicExpressionDialect>\
         <wsnt:TopicExpressionDialect>http://docs.oasis-open.org/wsn/t-1/TopicExpression/Concrete</wsnt:TopicExpressionDialect>\
         <tev:MessageContentFilterDialect/>\
         <tev:MessageContentSchemaLocation>http://www.onvif.org/onvif/ver10/schema/onvif.xsd</tev:MessageContentSchemaLocation>",
        Xml::from_iter(TOPICS.iter().map(Topic::description)),
        CONCRETE_SET
    )
}

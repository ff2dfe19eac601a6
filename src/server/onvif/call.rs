//! One SOAP request, from its bytes to the envelope that answers it.

use super::context::{Answer, CallContext};
use super::events::{SUBSCRIPTION_PATH, Subscriptions};
use super::operations::{self, Handler, Permission};
use super::security::UsernameToken;
use super::soap::{self, Fault, Service};
use super::xml::{XmlElement, xml};

pub struct Call {
    header: XmlElement,
    service: Service,
    name: String,
    pub permission: Permission,
    handler: Handler,
}

impl Call {
    /// Parses a request, and returns it with the element that holds its arguments.
    pub fn parse(bytes: &[u8]) -> Result<(Self, XmlElement), Fault> {
        let (header, request) = soap::open(bytes)?;
        let XmlElement { name, namespace, .. } = &request;
        let service = Service::of_namespace(namespace).ok_or_else(|| {
            let reason = format!("`{namespace}` is not offered; use the device, media, PTZ and event services");
            Fault::unsupported("NoSuchService", reason)
        })?;
        let (permission, handler) = operations::find(service, name).ok_or_else(|| {
            Fault::unsupported(
                "NotImplemented",
                format!("`{name:.80}` is not offered; set warpline up in its settings"),
            )
        })?;
        Ok((Self { header, service, name: name.clone(), permission, handler }, request))
    }

    pub fn login(&self) -> Option<UsernameToken> {
        UsernameToken::in_header(&self.header)
    }

    /// Carries the call out, and returns the envelope of its response. `path` is where the request was sent.
    pub async fn answer(
        self,
        path: &str,
        context: CallContext,
        subscriptions: &Subscriptions,
    ) -> Result<String, Fault> {
        // Some clients send to the event service, and name their subscription in the header.
        let addresses = [Some(path), self.header.value("To")].into_iter().flatten();
        let id = addresses.filter_map(|address| address.split_once(SUBSCRIPTION_PATH)).next().unwrap_or_default().1;
        let content = match self.handler {
            Handler::Plain(handler) if self.permission == Permission::Store => {
                on_blocking_thread(handler, context).await
            }
            Handler::Plain(handler) => handler(&context),
            Handler::Subscription(handler) => handler(subscriptions, id, &context),
            Handler::Pull => subscriptions.pull(id, &context).await,
        };
        // WS-Addressing ties a response to its request.
        let action = self.header.value("Action").map(|action| action.strip_suffix("Request").unwrap_or(action));
        let relation = self.header.value("MessageID").map(|id| xml!("<wsa:RelatesTo>{}</wsa:RelatesTo>", id));
        let content =
            content.map_err(|fault| if action.is_some() { fault.addressed(relation.as_ref()) } else { fault })?;
        let headers = action.map(|action| xml!("<wsa:Action>{}Response</wsa:Action>{}", action, relation));
        let body = xml!("<{0}:{1}Response>{2}</{0}:{1}Response>", self.service.prefix(), self.name, content);
        Ok(soap::envelope(headers, &body))
    }
}

/// Runs an operation that waits for the disk where it cannot hold up the streams.
async fn on_blocking_thread(handler: fn(&CallContext) -> Answer, context: CallContext) -> Answer {
    tokio::task::spawn_blocking(move || handler(&context)).await.map_err(|error| Fault::failed("Failed", error))?
}

//! The fuzz target for ONVIF's calls and searches. Whatever comes in, the reply must be well-formed XML, and every
//! view must keep keys that the state file can hold.

use std::sync::{Arc, LazyLock};

use crate::base::spec::Spec;
use crate::media::h264::encoder::EncoderChoice;
use crate::optics::view::View;
use crate::pipeline::{Encoders, SharedState};
use crate::server::addresses::Addresses;
use crate::server::onvif::discovery::messages::{MessageWriter, Search};
use crate::server::onvif::{self, Call, CallContext, Endpoint, Fault, ReplayGuard, Subscriptions};
use crate::settings::steering::Steering;
use crate::settings::{self, Layer, Origin, Settings};

const SUBSCRIBE: &[u8] =
    b"<Envelope><Body><CreatePullPointSubscription xmlns='http://www.onvif.org/ver10/events/wsdl'/></Body></Envelope>";

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let views = ["name=door,sub=64x36", "name=room,projection=cylindrical", "name=whole,projection=source"];
    settings::load_without_camera([Layer::new(Origin::Flags).with("view", views)]).unwrap()
});

pub fn request(bytes: &[u8]) -> bool {
    let endpoint = Endpoint::all(&SETTINGS).remove(0);
    let address = endpoint.address();
    if let Some(search) = Search::parse(bytes) {
        let reply = MessageWriter { instance: 1, count: 0 }.reply(&search, &endpoint, address.ip());
        roxmltree::Document::parse(&reply).unwrap();
        return search.finds(&endpoint);
    }
    let pipeline = Arc::new(SharedState::new(SETTINGS.scene(), None));
    let encoders =
        Encoders::new(pipeline.clone(), Arc::new(EncoderChoice::new(SETTINGS.video, None).unwrap()), SETTINGS.video);
    let (steering, subscriptions) = (Arc::new(Steering::new(pipeline.clone(), &SETTINGS)), Subscriptions::default());
    steering.save_preset("door", "step").unwrap();
    let answer = async |path: &str, bytes: &[u8]| -> Result<String, Fault> {
        let (call, request) = Call::parse(bytes)?;
        call.login().iter().for_each(|login| drop(ReplayGuard::default().claim(login, onvif::now())));
        let (endpoint, steering, encoders) = (endpoint.clone(), steering.clone(), encoders.clone());
        let context = CallContext {
            request,
            endpoint,
            addresses: Addresses::new(None, address, Some(address)),
            steering,
            encoders,
        };
        call.answer(path, context, &subscriptions).await
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let result = runtime.block_on(async {
        let subscribed = answer("", SUBSCRIBE).await.unwrap();
        let path = subscribed.split_once("</wsa:Address>").unwrap().0.rsplit_once('>').unwrap().1;
        answer(path, bytes).await
    });
    roxmltree::Document::parse(&result.clone().unwrap_or_else(|fault| fault.to_envelope())).unwrap();
    for view in &pipeline.scene.get().views {
        let pairs = view.pairs().into_iter().map(|(key, value)| (key, value.to_string()));
        let spec = Spec::from_pairs("", pairs.chain([("name".to_owned(), view.name.clone())])).unwrap();
        assert_eq!(View::from_spec(spec, SETTINGS.mount, 0).as_ref(), Ok(view));
    }
    result.is_ok()
}

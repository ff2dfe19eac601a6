//! Maps the many spellings of a calibration file's keys to what they mean.

/// Whether a key's value is a single number or word, or holds several.
#[derive(Clone, Copy, PartialEq)]
enum Arity {
    One,
    Many,
}

/// Each row lists the normalised spellings of one key, of which the first is the canonical name. If a file has several
/// of them, the earliest in the row wins.
const KEYS: [(Arity, &str); 22] = [
    (
        Arity::Many,
        "cameramatrix k m mtx intrinsicmatrix intrinsicsmatrix cameraintrinsics cammatrix cammat cameramat \
                   kmatrix matrix intrinsics intrinsic cm calibrationmatrix calibmatrix",
    ),
    (
        Arity::Many,
        "distortion distortioncoefficients distortioncoeffs distcoeffs d dist distcoeff distcoef distcoefs \
                   distcoefficients distortioncoefficient distortioncoeff distortioncoefs distortionparameters \
                   distortionparams distortionvector distortionmatrix coeffs coefficients kc \
                   distortions distmatrix",
    ),
    (Arity::Many, "radial radialdistortion"),
    (Arity::Many, "tangential tangentialdistortion"),
    (Arity::Many, "rectification rectificationmatrix r"),
    (Arity::Many, "projection projectionmatrix p"),
    (
        Arity::Many,
        "resolution imagesize imgsize cameraresolution imageresolution imagedimension imagedimensions \
                   framesize dim dims",
    ),
    (Arity::Many, "shape imageshape imgshape"),
    (Arity::Many, "pol polyparameters"),
    (Arity::Many, "invpol invpolyparameters"),
    (Arity::Many, "unprojection polyradiustoz"),
    (Arity::Many, "principalpoint"),
    (Arity::Many, "focallength"),
    (Arity::Many, "ocamaffine"),
    (Arity::Many, "roi"),
    (Arity::One, "width imagewidth imgwidth framewidth resolutionwidth w cols"),
    (Arity::One, "height imageheight imgheight frameheight resolutionheight h rows"),
    (Arity::One, "fx fu mu gamma1 focalx focallengthx flx"),
    (Arity::One, "fy fv mv gamma2 focaly focallengthy fly"),
    (Arity::One, "cx cu u0 pu ppx principalpointx"),
    (Arity::One, "cy cv v0 pv ppy principalpointy"),
    (Arity::One, "fisheyemodel fisheye isfisheye usefisheye usefisheyemodel useopencvfisheye"),
];

/// The keys that hold a single value and have only one spelling.
const SCALAR_KEYS: &str = "k1 k2 k3 k4 k5 k6 p1 p2 s1 s2 s3 s4 xi alpha beta skew skewy ac ad ae distortionmodel \
                      distortiontype modeltype cameratype cameramodel model type lensmodel lenstype \
                      projectiontype digitallens inputhorizontalstretch inputverticalstretch calibratorversion \
                      maxangledegrees imagecircleradius c d e cxoffset cyoffset aspectratio polyorder \
                      focallength srcx0 srcy0 srcfov cameraname rostopic";

/// The keys with which an entry in a list of cameras names itself, the best first.
pub const ID_KEYS: &str = "cameraid camid cameraindex camindex id cameraname name serialnumber serial";

/// The keys that only group a camera's own values. What is nested under one of them is treated as if it were not
/// nested.
const GROUP_KEYS: &str = "camera cameras cam image parameter parameters params intrinsic intrinsics cameraparams \
                      cameraparameters cameraintrinsics intrinsicparameters camerainfo cameramatrix calibration \
                      distortion distortionparameters distortionparams distortioncoefficients distortioncoeffs \
                      distcoeffs dist projection projectionparameters mirrorparameters affineparameters resolution \
                      imagesize calibdimension value0 rosparameters coefficients";

pub fn is_group(key: &str) -> bool {
    key.is_empty() || GROUP_KEYS.split_whitespace().any(|group| group == key)
}

/// What a key in a file stands for.
#[derive(Clone, Copy, Debug)]
pub struct CanonicalKey {
    /// The one name that all spellings of this key map to.
    pub name: &'static str,
    /// The index of this spelling in its row of `KEYS`. The lowest rank wins.
    pub rank: usize,
}

fn exact(key: &str, arity: Arity) -> Option<CanonicalKey> {
    let spelt = KEYS.iter().filter(|(wanted, _)| *wanted == arity).find_map(|(_, spellings)| {
        let rank = spellings.split_whitespace().position(|spelling| spelling == key)?;
        Some(CanonicalKey { name: spellings.split_whitespace().next()?, rank })
    });
    let other = || SCALAR_KEYS.split_whitespace().find(|name| arity == Arity::One && *name == key);
    spelt.or_else(|| other().map(|name| CanonicalKey { name, rank: 0 }))
}

/// Looks up a normalised key, whose value is a scalar if `is_scalar` is true. Also returns the camera's name if the key
/// includes one, as `K1`, `mtxL` and `left_camera_matrix` do.
pub fn meaning(key: &str, is_scalar: bool) -> Option<(CanonicalKey, Option<&str>)> {
    let arity = if is_scalar { Arity::One } else { Arity::Many };
    let known = |key: &str| {
        exact(key, arity).or_else(|| ["camera", "cam"].iter().find_map(|word| exact(key.strip_prefix(word)?, arity)))
    };
    if let Some(meaning) = known(key) {
        return Some((meaning, None));
    }
    let is_number = |text: &str| (1..=2).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_name = |text: &str| {
        ["left", "right"].contains(&text)
            || ["camera", "cam"].iter().any(|word| text.strip_prefix(word).is_some_and(is_number))
    };
    key.char_indices().skip(1).map(|(at, _)| key.split_at(at)).find_map(|(head, tail)| {
        if is_name(tail) || (!is_scalar && (is_number(tail) || ["l", "r"].contains(&tail))) {
            known(head).map(|meaning| (meaning, Some(tail)))
        } else {
            is_name(head).then(|| known(tail)).flatten().map(|meaning| (meaning, Some(head)))
        }
    })
}

// The geometry of dragging and zooming. It mirrors `View::mapping` in the service, and must change with it. A point is
// [x, y] in fractions of the picture, and a view's "keys" are its settings in the API, such as `yaw`.

const { sin, cos, tan, atan, hypot, min, max, PI } = Math;
const radians = (degrees) => (degrees * PI) / 180;
const clamp = (value, low, high) => min(max(value, low), high);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const minus = (a, b) => a.map((value, axis) => value - b[axis]);
/** Rounds to a hundredth of a degree or of a metre. Adding 0 turns -0 into 0. */
const hundredths = (value) => Math.round(value * 100) / 100 + 0;

/** Wraps an angle into the range from -180 to 180 degrees. */
export const wrapAngle = (angle) => hundredths(angle - 360 * Math.ceil(angle / 360 - 0.5));

/**
 * Returns the [lowest, highest] value that sliders and gestures reach for a key. A typed value may be anything that the
 * service accepts.
 */
export function rangeOf(key, projection) {
  if (key === 'fov') return [2, { flat: 160, stereographic: 320 }[projection] ?? 360];
  return { yaw: [-180, 180], roll: [-180, 180], pitch: [-90, 90], shift: [-85, 85], vfov: [2, 180], extent: [1, 60], right: [-30, 30], forward: [-30, 30] }[key];
}

/**
 * Clamps a new value to the key's range, widened to include the present value, so that a value typed outside the range
 * does not jump at the next gesture.
 */
function clampKey(view, key, value) {
  const [low, high] = rangeOf(key, view.projection);
  return clamp(value, min(low, view[key]), max(high, view[key]));
}

/**
 * The factor k of each projection whose half width is k·tan(fov / 2k) focal lengths. The other projections are linear
 * in the angle.
 */
const TANGENT_SCALE = { flat: 1, stereographic: 2 };

/** Returns half the width of the picture, in focal lengths. */
function halfWidth({ projection, fov }) {
  const k = TANGENT_SCALE[projection];
  return k ? k * tan(radians(fov) / 2 / k) : radians(fov) / 2;
}

/** Returns the unit vector at longitude `x` and latitude `y`, in radians. */
const onSphere = (x, y) => [cos(y) * sin(x), sin(y), cos(y) * cos(x)];

/** Returns the ray through a point of the picture, in the view's own axes. The ray is not normalised. */
function viewRay(view, [across, down]) {
  if (view.projection === 'rectified') {
    const [[fx, , cx], [, fy, cy]] = view.camera_matrix ?? [[view.width, 0, view.width / 2], [0, view.width, view.height / 2]];
    return [(across * view.width - 0.5 - cx) / fx, (down * view.height - 0.5 - cy) / fy, 1];
  }
  const x = (2 * across - 1) * halfWidth(view);
  const y = ((2 * down - 1) * halfWidth(view) * view.height) / view.width;
  const angle = hypot(x, y) || 1e-12;
  switch (view.projection) {
    case 'cylindrical':
      return [sin(x), y - tan(radians(view.shift)), cos(x)];
    case 'equirect':
      return onSphere(x, y - radians(view.shift));
    case 'polar':
      return onSphere(x, view.onFloor ? down * radians(view.vfov) - PI / 2 : PI / 2 - (1 - down) * radians(view.vfov));
    case 'stereographic':
      return [x, y, 1 - (x * x + y * y) / 4];
    case 'fisheye':
      return [(x * sin(angle)) / angle, (y * sin(angle)) / angle, cos(angle)];
    default:
      return [x, y, 1];
  }
}

/** Rotates the 2D vector (a, b) by `degrees`. */
function rotate(a, b, degrees) {
  const [s, c] = [sin(radians(degrees)), cos(radians(degrees))];
  return [c * a - s * b, s * a + c * b];
}

/** Returns how many metres right and forward of a floor plan's centre a point of its picture lies. */
const floorOffset = (view, [across, down]) => rotate((across - 0.5) * view.extent, ((0.5 - down) * view.extent * view.height) / view.width, -view.yaw);

/** Returns what a point of the picture shows: a place on the floor for a floor plan, and else a direction in the room. */
export function placeAt(view, point) {
  if (view.projection !== 'ground') return rayAt(view, point);
  const [right, forward] = floorOffset(view, point);
  return [view.right + right, view.forward + forward];
}

/** Returns the keys that put `place`, from `placeAt`, under `point`. */
export function keysForDrag(view, place, point) {
  if (view.projection !== 'ground') return keysForTurn(view, place, point);
  const [right, forward] = minus(place, floorOffset(view, point)).map(hundredths);
  return { right, forward };
}

/** Returns the unit vector in the room that a point of the picture shows. */
function rayAt(view, point) {
  let [x, y, z] = viewRay(view, point);
  [x, y] = rotate(x, y, view.roll);
  [y, z] = rotate(y, z, view.pitch);
  [z, x] = rotate(z, x, view.yaw);
  return [x, y, z].map((value) => value / hypot(x, y, z));
}

/**
 * Returns the key that moves a view up and down. A panorama uses `shift` or `vfov`, because pitch would bend its
 * horizon.
 */
const verticalKey = (view) => ['shift', 'vfov', 'pitch'].find((key) => key in view);

/**
 * Returns the keys that put the room direction `ray` under `point`, or as near as an upright view allows. It takes
 * damped Gauss-Newton steps, which work for every projection and roll, and stay stable when the view looks straight
 * down, where yaw does not move the point.
 */
function keysForTurn(view, ray, point) {
  const key = verticalKey(view);
  const trial = { ...view };
  for (let round = 0; round < 40; round += 1) {
    const now = rayAt(trial, point);
    const slope = (name) => minus(rayAt({ ...trial, [name]: trial[name] + 1e-4 }, point), now).map((d) => d / radians(1e-4));
    const [a, b, residual] = [slope('yaw'), slope(key), minus(ray, now)];
    const damping = 0.002 + hypot(...residual);
    const step = (along) => clamp((dot(along, residual) / (dot(along, along) + damping) / PI) * 180, -15, 15);
    // The two slopes are nearly perpendicular, so each angle can be stepped independently.
    trial.yaw += step(a);
    trial[key] = clampKey(view, key, trial[key] + step(b));
  }
  return { yaw: wrapAngle(trial.yaw), [key]: hundredths(trial[key]) };
}

/** Returns the keys that magnify the middle of the picture by `factor`. */
export function keysForZoom(view, factor) {
  if ('extent' in view) return { extent: hundredths(clampKey(view, 'extent', view.extent / factor)) };
  if (!('fov' in view)) return {};
  const [k, half] = [TANGENT_SCALE[view.projection], halfWidth(view) / factor];
  const fov = ((k ? k * atan(half / k) : half) * 360) / PI;
  return { fov: hundredths(clampKey(view, 'fov', fov)) };
}

/** Returns the keys that turn a view right and up, by the given fractions of its field of view. */
export function keysForNudge(view, right, up) {
  if (view.projection === 'ground') return keysForDrag(view, placeAt(view, [0.5 + right, 0.5 - up]), [0.5, 0.5]);
  const key = verticalKey(view);
  const span = min(view.fov ?? 90, 120);
  const [across, rise] = rotate(right * span, up * span, -view.roll);
  const sign = key === 'vfov' && view.onFloor ? -1 : 1;
  return { yaw: wrapAngle(view.yaw + across), [key]: hundredths(clampKey(view, key, view[key] + sign * rise)) };
}

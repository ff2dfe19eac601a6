// Aims a view at a spot of the camera's frame, in the way that suits its projection.

import { rangeOf } from './aim.js';
import { locate } from './api.js';
import { toast } from './dom.js';
import { steer } from './edits.js';
import { rounded } from './fields.js';
import { errorMessage } from './messages.js';
import { toCamera, toRoom } from './mount.js';
import { presentMount } from './setup-edits.js';
import { store } from './store.js';

const { atan2, hypot, min, max, PI } = Math;
/** An unrolled circle that is widened to show a spot reaches this many degrees beyond it. */
const REACH_MARGIN = 10;

const degrees = (a, b) => rounded((atan2(a, b) * 180) / PI);
const anglesOf = ([x, y, z]) => ({ yaw: degrees(x, z), pitch: degrees(-y, hypot(x, z)) });
const inRange = (key, value) => min(max(rounded(value), rangeOf(key)[0]), rangeOf(key)[1]);

/** A panorama slides up or down to the spot, because pitch would bend its horizon. */
const keysForPanorama = (view, ray) => ({ yaw: anglesOf(ray).yaw, shift: inRange('shift', anglesOf(ray).pitch - view.pitch) });

/** A polar view is unrolled round the camera's axis, so on a wall it takes the camera for one on a ceiling. */
function keysForPolar(view, ray, mount) {
  const { yaw, pitch } = anglesOf(mount.surface === 'wall' ? toRoom({ ...mount, surface: 'ceiling', pitch: 0 }, toCamera(mount, ray)) : ray);
  const fromAxis = mount.surface === 'floor' ? 90 - pitch : 90 + pitch;
  return fromAxis > view.vfov ? { yaw, vfov: inRange('vfov', fromAxis + REACH_MARGIN) } : { yaw };
}

/** The projections for which the service's `look_at` does too little, each with the keys that aim it along a ray. */
const KEYS_FOR_RAY = {
  cylindrical: keysForPanorama,
  equirect: keysForPanorama,
  polar: keysForPolar,
  rectified: (view, ray, mount) => anglesOf(toCamera(mount, ray)),
};

/** The arguments of the latest call of `pointAt`. A drag makes calls faster than the service locates their spots. */
let latest = null;
let isLocating = false;

export const cancelPointing = () => (latest = null);

export async function pointAt(view, point, glide) {
  const keysFor = KEYS_FOR_RAY[view.projection];
  if (!keysFor || !store.setup.frame) return steer(view.name, { look_at: point, glide });
  const own = (latest = [view, point, glide]);
  if (isLocating) return;
  isLocating = true;
  const frame = point.map((part, axis) => rounded(part * store.setup.frame[axis] - 0.5));
  const place = await locate(null, { frame }).catch((error) => toast(errorMessage(error)));
  isLocating = false;
  if (place && latest) steer(view.name, { ...keysFor(view, place.ray, presentMount()), glide });
  if (latest && latest !== own) pointAt(...latest);
}

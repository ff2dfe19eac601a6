// Reads, changes and writes a mount's spec, such as "wall,roll=180,height=2.4". It mirrors `Mount` in the service.

import { wrapAngle } from './aim.js';

const { sin, cos, asin, atan2, hypot, abs, min, round, PI } = Math;
const SURFACE_PITCH = { wall: 0, ceiling: -90, floor: 90 };

/** Returns `{ surface, yaw, pitch, roll, height }` for a spec that the service wrote. A missing height is 0. */
export function parseMount(spec) {
  const [surface, ...pairs] = spec.split(',');
  const numbers = pairs.map((pair) => pair.split('=')).map(([key, value]) => [key, Number(value)]);
  return { surface, yaw: 0, pitch: 0, roll: 0, height: 0, ...Object.fromEntries(numbers) };
}

export function mountSpec({ surface, ...numbers }) {
  return [surface, ...Object.entries(numbers).filter(([, value]) => value !== 0).map((pair) => pair.join('='))].join(',');
}

/** Returns the camera's turn about its own axis, in whole quarter turns from 0 to 3. On a level ceiling, yaw adds to roll. */
export const quarterTurns = ({ surface, yaw, roll }) => round((roll - (yaw * SURFACE_PITCH[surface]) / 90) / 90) & 3;

/** Returns the quarter turns that show the camera's frame upright. Seen from a ceiling or a floor, no way is up. */
export const uprightTurns = (mount) => (mount.surface === 'wall' ? quarterTurns(mount) : 0);

/** Returns the mount moved to another surface. Its tilt belonged to the old one, but the picture's turn stays. */
export const onSurface = (mount, surface) => ({ ...mount, surface, yaw: 0, pitch: 0, roll: wrapAngle(90 * quarterTurns(mount)) });

/** Rotates a vector in the plane of two axes, from the first towards the second. */
function rotate(vector, [from, to], degrees) {
  const [s, c, result] = [sin((degrees * PI) / 180), cos((degrees * PI) / 180), [...vector]];
  [result[from], result[to]] = [c * vector[from] - s * vector[to], s * vector[from] + c * vector[to]];
  return result;
}

const [ROLL, PITCH, YAW] = [[0, 1], [1, 2], [2, 0]];

const turnsOf = ({ surface, yaw, pitch, roll }) => [[ROLL, roll], [PITCH, SURFACE_PITCH[surface] + pitch], [YAW, yaw]];
const afterTurns = (ray, turns) => turns.reduce((vector, turn) => rotate(vector, ...turn), ray);

/** Converts a ray from the camera's axes to the room's. */
export const toRoom = (mount, ray) => afterTurns(ray, turnsOf(mount));
export const toCamera = (mount, ray) => afterTurns(ray, turnsOf(mount).reverse().map(([plane, angle]) => [plane, -angle]));

/** Returns the angle between the directions of gravity on two mounts, in degrees. */
export function tiltBetween(...mounts) {
  const [a, b] = mounts.map((mount) => toCamera(mount, [0, 1, 0]));
  return (2 * asin(min(hypot(...a.map((part, axis) => part - b[axis])) / 2, 1)) * 180) / PI;
}

/**
 * Returns the mount that turns the picture of a view at the bearing `heading` clockwise by `roll`, and raises it by
 * `pitch`. On a ceiling the mount's own roll would only pan the views, so this needs all three angles.
 */
export function tipped(mount, heading, { roll = 0, pitch = 0 }) {
  if (mount.surface === 'wall') return { ...mount, roll: wrapAngle(mount.roll + roll), pitch: wrapAngle(mount.pitch + pitch) };
  const base = SURFACE_PITCH[mount.surface];
  const turns = [...turnsOf(mount), [YAW, -heading], [ROLL, roll], [PITCH, pitch], [YAW, heading]];
  const [x, y, z] = [[1, 0, 0], [0, 1, 0], [0, 0, 1]].map((axis) => afterTurns(axis, turns));
  const degrees = (a, b) => (atan2(a, b) * 180) / PI;
  const tilt = hypot(z[0], z[2]);
  // A camera that points straight down or up needs no yaw.
  if (tilt < 5e-4) return { ...mount, yaw: 0, pitch: 0, roll: wrapAngle(degrees((x[2] * base) / 90, x[0])) };
  let angles = [degrees(z[0], z[2]), degrees(-z[1], tilt), degrees(x[1], y[1])];
  // The same tilt can be written past the pole, which may need less yaw.
  if (abs(angles[0]) > 90) angles = [angles[0] + 180, 180 - angles[1], angles[2] + 180];
  return { ...mount, yaw: wrapAngle(angles[0]), pitch: wrapAngle(angles[1] - base), roll: wrapAngle(angles[2]) };
}

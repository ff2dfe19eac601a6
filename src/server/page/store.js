// The page's copy of the service's state. This module polls the service, and sends it the user's changes.

import { ApiError, accessWith, request, viewPath } from './api.js';
import { toast } from './dom.js';
import { dropEmptyStep } from './history.js';
import { errorMessage } from './messages.js';

const POLL_MS = 1000;
/** The page polls this often while a view moves, so that its figures and its outline keep up. */
const MOVING_POLL_MS = 200;
/** The longest that a move which the page starts may take. */
const OWN_GLIDE_MS = 1500;
const AIM_KEYS = ['yaw', 'pitch', 'roll', 'fov', 'shift', 'extent', 'right', 'forward'];
/** The hues, in degrees, that tell views apart in the tiles, the outlines and the inspector. */
const HUES = [172, 38, 212, 335, 95, 268, 14, 58];

export const store = {
  /** This is `undefined` until the first poll ends. After that it is the last poll's error, or `null` on success. */
  pollError: undefined,
  /** The `warpline` object of `GET state`. */
  state: null,
  /** The response of `GET api/setup`. */
  setup: null,
  /** This is true if the page's token may change views, and false if it may only watch. */
  canSteer: false,
  /** This is true if the service refuses a client that has no token. */
  needsToken: false,
  views: [],
  /** The name of the selected view. */
  selected: null,
};

const listeners = [];
const hues = new Map();
/** The keys that wait to be sent, by view name. A view has an entry for as long as a PATCH for it is in flight. */
const pendingKeys = new Map();
/** The change of lens or mount that waits to be sent, which is empty while only one is in flight, and else null. */
let pendingSetup = null;
/**
 * The circles that the user has dragged, by the lens that each gave. If a picture has no rim, the service reports the ring
 * that touches the frame's edge, and the handles would jump to that after each drag.
 */
const ownCircles = new Map();
/** The promises of the changes that are on their way. */
const sending = new Set();
/** When the page last sent each view on a glide, by view name. The page shows the end of such a move at once. */
const glideStarts = new Map();
let refreshedAt = -Infinity;
/** Counts the user's changes, so that `load` can discard an answer that was requested before the latest one. */
let editCount = 0;

export const onChange = (listener) => listeners.push(listener);
export const viewNamed = (name) => store.views.find((view) => view.name === name);
export const selectedView = () => viewNamed(store.selected);
export const hueOf = (name) => hues.get(name);

/** Returns the width of the camera's frame divided by its height, or 1 if no frame has come. */
export function frameAspect() {
  const [across, down] = String(store.state?.frame_size).match(/\d+/g) ?? [1, 1];
  return across / down;
}

/** Returns the keys that say where a view points at this moment. A moving view's own keys say where it is going. */
function presentAim(view) {
  const angles = { ...view, ...(view.moving && view.now) };
  return Object.fromEntries(AIM_KEYS.filter((key) => key in view).map((key) => [key, angles[key]]));
}

/** Returns a view of the service as the page shows it, which is where it is now if somebody else moves it. */
function asShown(view) {
  const isOwnGlide = performance.now() - glideStarts.get(view.name) < OWN_GLIDE_MS;
  return isOwnGlide ? { ...view, moving: false } : { ...view, ...presentAim(view) };
}

/** Asks the service where a view points. It returns no keys if the page's own are newer, or if the request fails. */
export async function fetchPresentAim(name) {
  const view = !pendingKeys.has(name) && (await request('GET', viewPath(name)).catch(() => null));
  return view ? presentAim(view) : {};
}

/** Gives each new view the least used hue, keeps the selection valid, and calls the listeners. */
function notifyListeners() {
  for (const name of hues.keys()) if (!viewNamed(name)) hues.delete(name);
  for (const { name } of store.views) {
    const uses = (hue) => [...hues.values()].filter((used) => used === hue).length;
    if (!hues.has(name)) hues.set(name, HUES.reduce((best, hue) => (uses(hue) < uses(best) ? hue : best)));
  }
  if (!selectedView()) store.selected = store.views[0]?.name ?? null;
  for (const listener of listeners) listener();
}

export function select(name) {
  store.selected = name;
  notifyListeners();
}

const withOwnCircle = (setup) => ({ ...setup, circle: ownCircles.get(setup.live.lens) ?? setup.circle });

async function load() {
  const before = editCount;
  const [views, setup] = await Promise.all([request('GET', 'api/views'), request('GET', 'api/setup')]);
  if (editCount !== before) return;
  if (pendingKeys.size === 0) store.views = views.map(asShown);
  if (!pendingSetup) store.setup = withOwnCircle(setup);
}

async function refresh() {
  refreshedAt = performance.now();
  try {
    const state = (await request('GET', 'state')).warpline;
    // After an error, or if the frame count fell, the service may have restarted with other settings.
    if (store.pollError !== null || state.frames < store.state.frames) {
      store.canSteer = (await request('GET', 'api/access')).steer;
      store.needsToken = !(await accessWith(null));
    }
    await load();
    Object.assign(store, { state, pollError: null });
  } catch (error) {
    store.pollError = error;
  }
  notifyListeners();
}

/** Refreshes the store for as long as the page is open, except while the tab is hidden. */
export async function poll() {
  try {
    const isMoving = store.pollError === null && store.views.some((view) => view.moving);
    if (!document.hidden && (isMoving || performance.now() - refreshedAt >= POLL_MS)) await refresh();
  } finally {
    setTimeout(poll, MOVING_POLL_MS);
  }
}

function track(promise) {
  const forget = () => sending.delete(promise);
  sending.add(promise);
  promise.then(forget, forget);
  return promise;
}

/** Waits for the changes that are on their way. */
export async function allSent() {
  while (sending.size > 0) await Promise.allSettled(sending);
}

/** Waits for the changes that are on their way, and then refreshes the store. */
export async function settle() {
  editCount += 1;
  // A refresh that another change overtakes is discarded, so it is repeated.
  let seen;
  do {
    await allSent();
    seen = editCount;
    await refresh();
  } while (seen !== editCount);
}

/** Sends one change after those that are on their way, then refreshes the store. It throws if the change failed. */
export async function command(method, path, body) {
  const answer = await track(Promise.allSettled(sending).then(() => request(method, path, body)));
  editCount += 1;
  // The caller may rely on the store, so a refresh that another change has overtaken is repeated.
  let seen;
  do {
    seen = editCount;
    await refresh();
  } while (seen !== editCount);
  return answer;
}

export const noteGlide = (name) => glideStarts.set(name, performance.now());

/**
 * Sets keys of a view, and shows them at once. Each view has at most one request in flight, so changes keep their order
 * and the newest value wins.
 */
export function sendKeys(name, changes) {
  const view = viewNamed(name);
  // Aiming a moving view stops it, or the angles that are left out would jump to the end of the move.
  const stops = view.moving && AIM_KEYS.some((key) => key in changes);
  const keys = { ...(stops && presentAim(view)), ...changes };
  if (stops) view.moving = false;
  if (keys.glide) noteGlide(name);
  editCount += 1;
  const busy = pendingKeys.has(name);
  pendingKeys.set(name, { ...pendingKeys.get(name), ...keys });
  Object.assign(view, keys);
  if (!busy) track(sendPendingKeys(name));
  notifyListeners();
}

/** Sends a view's pending keys until none are left. After a failure it reloads the true values. */
async function sendPendingKeys(name) {
  let failed = false;
  while (Object.keys(pendingKeys.get(name)).length > 0) {
    const keys = pendingKeys.get(name);
    pendingKeys.set(name, {});
    try {
      const answer = await request('PATCH', viewPath(name), keys);
      store.views = store.views.map((view) => (view.name === name ? { ...asShown(answer), ...pendingKeys.get(name) } : view));
      notifyListeners();
    } catch (error) {
      failed = true;
      toast(errorMessage(error));
      if (!(error instanceof ApiError)) break;
    }
  }
  pendingKeys.delete(name);
  editCount += 1;
  if (failed) await refresh().then(dropEmptyStep);
}

/** Changes the lens or the mount in the way that `sendKeys` changes a view. `expected` shows until the service answers. */
export function sendSetup(changes, expected) {
  const busy = pendingSetup !== null;
  editCount += 1;
  pendingSetup = { ...pendingSetup, ...changes };
  store.setup = { ...store.setup, ...expected };
  if (!busy) track(sendPendingSetup());
  notifyListeners();
}

async function sendPendingSetup() {
  let failed = false;
  while (Object.keys(pendingSetup).length > 0) {
    const changes = pendingSetup;
    pendingSetup = {};
    try {
      const answer = await request('PATCH', 'api/setup', changes);
      const isLatest = Object.keys(pendingSetup).length === 0;
      if (isLatest && changes.circle) ownCircles.set(answer.live.lens, changes.circle);
      // The horizon follows a drag, but the rest of an older answer would pull the handles back.
      store.setup = isLatest ? withOwnCircle(answer) : { ...store.setup, horizon: answer.horizon };
      notifyListeners();
    } catch (error) {
      failed = true;
      toast(errorMessage(error));
      if (!(error instanceof ApiError)) break;
    }
  }
  pendingSetup = null;
  editCount += 1;
  await refresh();
  if (failed) dropEmptyStep();
}

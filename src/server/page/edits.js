// The changes that a user makes to views and presets. Each of them can be undone.

import { presetPath, request, viewPath } from './api.js';
import { toast } from './dom.js';
import { dropEmptyStep, record } from './history.js';
import { errorMessage } from './messages.js';
import { FRAMING } from './projections.js';
import { command, noteGlide, select, sendKeys, settle, store, viewNamed } from './store.js';

const AIM = ['projection', ...Object.keys(FRAMING)];
/** The keys that a change of projection replaces. */
const PROJECTED = [...AIM, 'size'];
const OTHER_KEYS = ['sampling', 'antialias', 'levels', 'measure', 'sub', 'bitrate', 'label', 'tour', 'map', 'color', 'params', 'onvif_listen'];
/** The keys that a view had when it last left each projection, by view name and projection. They outlast a reload. */
const STORAGE_KEY = `warpline framings ${location.pathname}`;
const framings = new Map(readStorage());

function readStorage() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? [];
  } catch {
    return [];
  }
}

function rememberFraming(view) {
  framings.set(`${view.name} ${view.projection}`, keysOf(view, PROJECTED));
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...framings]));
  } catch {
    // A browser that forbids storage still remembers until the page is closed.
  }
}

/** Returns the view's values for these keys. A key that is not set is null, unless the projection has no use for it. */
function keysOf(view, keys) {
  const valueOf = (key) => view[key] ?? (key.startsWith('param.') ? view.params?.[key.slice('param.'.length)] : null);
  return Object.fromEntries(keys.filter((key) => key in view || !(key in FRAMING)).map((key) => [key, valueOf(key)]));
}

const withoutNulls = (keys) => Object.fromEntries(Object.entries(keys).filter(([, value]) => value !== null));

/** Sends those of `keys` that differ from the view's. A new projection resets the framing, so it needs them all. */
async function restoreKeys(name, keys) {
  const present = keysOf(viewNamed(name) ?? {}, Object.keys(keys));
  const differs = (key) => JSON.stringify(keys[key]) !== JSON.stringify(present[key]);
  const needed = (key) => differs(key) || (differs('projection') && PROJECTED.includes(key));
  // Parameters go with their formula, and cannot be removed by themselves.
  const changed = Object.keys(keys).filter((key) => needed(key) && (key !== 'params' || keys.params));
  if (changed.length > 0) await request('PATCH', viewPath(name), Object.fromEntries(changed.map((key) => [key, keys[key]])));
}

/** Makes a scope for `record` that reloads the store after it writes, and then shows the view that it changed. */
function scopeOf(read, write, name) {
  const writeAndShow = async (state) => {
    await write(state).finally(settle);
    if (viewNamed(name)) select(name);
  };
  return { read, write: writeAndShow, load: settle };
}

const keysScope = (name, keys) => scopeOf(() => keysOf(viewNamed(name) ?? {}, keys), (state) => restoreKeys(name, state), name);

function presetScope(name, preset) {
  const write = (keys) => request(keys ? 'PUT' : 'DELETE', presetPath(name, preset), keys);
  const read = () => (viewNamed(name)?.presets.includes(preset) ? viewNamed(name).preset_keys[preset] : null);
  return scopeOf(read, write, name);
}

/** The scope of the whole views whose names pass `includes`, which may be added or removed. */
function viewsScope(includes, nameToShow) {
  const describe = (view) => ({ name: view.name, keys: keysOf(view, [...PROJECTED, ...OTHER_KEYS]), presets: view.preset_keys });
  const read = () => store.views.filter(({ name }) => includes(name)).map(describe);
  async function write(views) {
    // Views are added before others go, because the last view cannot be removed.
    for (const { name, keys, presets } of views) {
      if (viewNamed(name)) {
        await restoreKeys(name, keys);
        continue;
      }
      await request('POST', 'api/views', { name, ...withoutNulls(keys) });
      for (const [preset, aim] of Object.entries(presets)) await request('PUT', presetPath(name, preset), aim);
    }
    for (const { name } of read()) if (!views.some((view) => view.name === name)) await request('DELETE', viewPath(name));
  }
  return scopeOf(read, write, nameToShow);
}

/** Returns the aim of every view, for `restoreAims`. */
export const readAims = () => store.views.map((view) => [view.name, keysOf(view, PROJECTED)]);

export async function restoreAims(aims) {
  for (const [name, keys] of aims) if (viewNamed(name)) await restoreKeys(name, keys);
}

/** Records a step, and sends its request. It throws if the service refuses. */
async function change(label, scope, ...call) {
  record(label, scope);
  try {
    return await command(...call);
  } catch (error) {
    dropEmptyStep();
    throw error;
  }
}

const changeOrToast = (...step) => change(...step).catch((error) => toast(errorMessage(error)));

/** Sets keys of a view, and shows them at once. */
export function steer(name, changes) {
  const keys = Object.keys(changes);
  if (!viewNamed(name) || !store.canSteer || keys.length === 0) return;
  if (keys.some((key) => key in FRAMING || key === 'look_at')) record(`aim ${name}`, keysScope(name, AIM));
  else record(`change ${name}`, keysScope(name, keys));
  sendKeys(name, changes);
}

/** Gives a view another projection, with the size and framing that it last had in that one. */
export function setProjection(name, projection) {
  const view = viewNamed(name);
  const keys = { ...framings.get(`${name} ${projection}`), projection };
  rememberFraming(view);
  // A view that was turned meanwhile goes on facing that way.
  if ('yaw' in keys && 'yaw' in view) keys.yaw = view.yaw;
  if (view.fixed) delete keys.size;
  return changeOrToast(`change the projection of ${name}`, keysScope(name, PROJECTED), 'PATCH', viewPath(name), keys);
}

export function goToPreset(name, preset) {
  noteGlide(name);
  return changeOrToast(`go to ${preset}`, keysScope(name, AIM), 'POST', presetPath(name, preset));
}

export const savePreset = (name, preset) => changeOrToast(`save the preset ${preset}`, presetScope(name, preset), 'PUT', presetPath(name, preset));
export const removePreset = (name, preset) => changeOrToast(`remove the preset ${preset}`, presetScope(name, preset), 'DELETE', presetPath(name, preset));

const oneView = (name) => viewsScope((other) => other === name, name);

/** Adds a view, and throws if the service refuses it. */
export const addView = (keys) => change(`add ${keys.name}`, oneView(keys.name), 'POST', 'api/views', keys);
export const removeView = (name) => changeOrToast(`remove ${name}`, oneView(name), 'DELETE', viewPath(name));

export function resetViews() {
  // Removing the added views one by one would delete their presets, which a reset keeps.
  const scope = { ...viewsScope(() => true), redo: () => command('POST', 'api/reset') };
  return changeOrToast('reset the views', scope, 'POST', 'api/reset');
}

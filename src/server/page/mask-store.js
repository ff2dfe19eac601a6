// The mask editor's state: its copy of the service's masks, the selection, and the mask that is being drawn. This
// module sends the user's changes one at a time, so that they keep their order.

import { maskPath, request } from './api.js';
import { dropEmptyStep, record } from './history.js';
import { errorMessage } from './messages.js';

export const MIN_CORNERS = 3;
export const MAX_CORNERS = 64;

export const editor = {
  /** The masks, as `{ name, points, warning }`, with the changes that are still on their way, or null until they load. */
  masks: null,
  /** The name of the selected mask. */
  selected: null,
  /** The index of the selected corner of that mask. */
  corner: null,
  /** The mask that is being drawn, which the service does not have yet. */
  draft: null,
  /** The selected mask's points during a drag. They are sent when it ends, so the old place stays covered until then. */
  dragged: null,
  /** Why the last change failed. */
  error: '',
};

let listener;
/** The points that the service last confirmed for each mask that has been reshaped since. */
const confirmed = new WeakMap();
let queue = Promise.resolve();
let queued = 0;
/** Counts the finished changes, so that `loadMasks` can discard a list that was requested before the latest one. */
let editCount = 0;

export const onEditorChange = (callback) => (listener = callback);
const maskNamed = (name) => editor.masks?.find((mask) => mask.name === name);
export const selectedMask = () => maskNamed(editor.selected);

/** Changes the state, keeps the selection valid, and redraws the editor. */
export function update(changes = {}) {
  Object.assign(editor, changes);
  if (!selectedMask()) Object.assign(editor, { selected: null, dragged: null });
  if (editor.corner >= ((editor.dragged ?? selectedMask()?.points)?.length ?? 0)) editor.corner = null;
  listener();
}

export const selectMask = (name) => update({ selected: name, corner: null, draft: null, error: '' });

/** Takes over the service's masks. If it does not answer, the page's status says so and the next call tries again. */
export async function loadMasks() {
  const before = editCount;
  const masks = await request('GET', 'api/masks').catch(() => null);
  if (masks && queued === 0 && editCount === before) update({ masks });
}

/** Runs `send` after the earlier changes. If it fails, the editor shows why, and returns to the service's masks. */
function enqueue(send) {
  queued += 1;
  update({ error: '' });
  queue = queue.then(send).catch((error) => update({ error: errorMessage(error) })).then(() => {
    queued -= 1;
    editCount += 1;
    if (queued === 0) loadMasks().then(() => editor.error && dropEmptyStep());
  });
}

const put = (name, points) => request('PUT', maskPath(name), { points });

/** Records a step that changes the masks with these names. Undoing it covers areas before it uncovers any. */
function recordMasks(label, names) {
  const read = () => names.map((name) => editor.masks?.find((mask) => mask.name === name)?.points ?? null);
  const load = () => queue.then(loadMasks);
  async function write(shapes) {
    const present = read();
    try {
      for (const [at, name] of names.entries()) if (shapes[at]) await put(name, shapes[at]);
      for (const [at, name] of names.entries()) if (!shapes[at] && present[at]) await request('DELETE', maskPath(name));
    } finally {
      editCount += 1;
      await loadMasks();
    }
  }
  record(label, { read, write, load });
}

/** Returns true, and says so, if a mask has this name. A PUT would replace that mask without a word. */
function refuseTakenName(name) {
  const taken = editor.masks.find((mask) => mask.name.toLowerCase() === name.toLowerCase());
  if (taken) update({ error: `There is already a mask named ${taken.name}.` });
  return Boolean(taken);
}

/** Starts a new mask with these corners, under a name that no mask has. */
export function startDraft(points = []) {
  if (!editor.masks) return;
  let number = 1;
  while (editor.masks.some(({ name }) => name.toLowerCase() === `mask${number}`)) number += 1;
  update({ draft: { name: `mask${number}`, points }, selected: null, error: '' });
}

/** Sends the draft. It stays a draft if the service refuses it, so that the drawing is not lost. */
export function finishDraft() {
  const { draft } = editor;
  if (!draft || draft.sending || draft.points.length < MIN_CORNERS || refuseTakenName(draft.name)) return;
  const { name, points } = draft;
  draft.sending = true;
  recordMasks(`add the mask ${name}`, [name]);
  enqueue(async () => {
    await put(name, points).finally(() => (draft.sending = false));
    editor.masks?.push({ name, points });
    if (editor.draft === draft) selectMask(name);
  });
}

/** Gives the selected mask new corners, and shows them at once. */
export function reshape(points, corner = editor.corner) {
  const mask = selectedMask();
  recordMasks(`change the mask ${mask.name}`, [mask.name]);
  if (!confirmed.has(mask)) confirmed.set(mask, mask.points);
  mask.points = points;
  Object.assign(editor, { corner, dragged: null });
  enqueue(async () => {
    // A held key changes the mask faster than the service stores it, so shapes that are out of date are skipped.
    if (mask.points !== points) return;
    try {
      await put(mask.name, points);
      confirmed.set(mask, points);
    } catch (error) {
      // The service may be out of reach, and the editor must not show an area as hidden that is not.
      mask.points = confirmed.get(mask);
      throw error;
    }
  });
}

export function removeCorner() {
  const points = selectedMask()?.points;
  if (editor.draft) update({ draft: { ...editor.draft, points: editor.draft.points.slice(0, -1) } });
  else if (editor.corner === null) return;
  else if (points.length <= MIN_CORNERS) update({ error: `A mask needs at least ${MIN_CORNERS} corners.` });
  else reshape(points.filter((_, at) => at !== editor.corner), Math.max(editor.corner - 1, 0));
}

/** Renames the draft or the selected mask. The new mask is added before the old one goes, so nothing is uncovered. */
export function rename(name) {
  const mask = editor.draft ?? selectedMask();
  if (!mask || !name || name === mask.name || refuseTakenName(name)) return;
  if (editor.draft) {
    update({ draft: { ...mask, name }, error: '' });
    return;
  }
  recordMasks(`rename the mask ${mask.name}`, [mask.name, name]);
  enqueue(async () => {
    const former = mask.name;
    if (former === name) return;
    await put(name, mask.points);
    mask.name = name;
    update(editor.selected === former ? { selected: name } : {});
    await request('DELETE', maskPath(former));
  });
}

export function removeMask(name) {
  recordMasks(`delete the mask ${name}`, [name]);
  enqueue(async () => update({ masks: await request('DELETE', maskPath(name)) }));
}

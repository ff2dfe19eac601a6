// The "Masks" dialog, which shows the camera's frame with the privacy masks on it, and the controls that edit them.

import { askToConfirm, createElement, find, renderIfChanged, setText, showDialog, svgElement, toast } from './dom.js';
import { cancelGesture, editByKey, splitPoints, startMaskGestures, zoomBy } from './mask-gestures.js';
import {
  MIN_CORNERS, editor, finishDraft, loadMasks, onEditorChange, removeCorner, removeMask, rename, reshape, selectMask, selectedMask, startDraft, update,
} from './mask-store.js';
import { startFeed } from './pictures.js';
import { withEdgeSplit } from './polygon.js';
import { frameAspect, store } from './store.js';

const REFRESH_MS = 250;
const POLL_MS = 1000;
/** The mask that "Add a box" makes, which needs no pointer. */
const BOX = [[0.4, 0.4], [0.6, 0.4], [0.6, 0.6], [0.4, 0.6]];

const [dialog, nameField] = ['#masks', '#mask-name'].map(find);

function hint() {
  const { masks, draft } = editor;
  if (!masks) return 'Loading the masks…';
  if (draft?.points.length >= MIN_CORNERS) return 'Add more corners, or pick the first one to finish.';
  if (draft) return 'Pick the corners of the area to hide, one after another.';
  if (selectedMask()) return 'Drag the mask or its corners. A + adds a corner. Changes apply at once.';
  return masks.length > 0 ? 'Pick a mask to change it, or a free spot to start a new one.' : 'Pick a spot on the picture to start a mask. It hides its area in every view and recording.';
}

function showShapes(points) {
  const shapes = (editor.masks ?? []).filter(({ name }) => name !== editor.selected).map((mask) => ['polygon', '', mask.points]);
  if (points) shapes.push([editor.draft ? 'polyline' : 'polygon', 'selected', points]);
  const draw = ([tag, kind, corners]) => svgElement(tag, { class: kind, points: corners.join(' ') });
  renderIfChanged(find('#mask-shapes'), shapes, () => shapes.map(draw));
}

/** Puts a button at each point that is not null. The buttons are reused, so that one keeps the focus while it moves. */
function placeHandles(parent, points, makeHandle) {
  while (parent.children.length < points.length) parent.append(makeHandle(parent.children.length));
  [...parent.children].forEach((handle, index) => {
    handle.hidden = !points[index];
    if (points[index]) [handle.style.left, handle.style.top] = points[index].map((part) => `${part * 100}%`);
  });
}

function handleButton(label, properties) {
  const button = createElement('button', properties);
  button.setAttribute('aria-label', label);
  return button;
}

const focusCorner = () => find('#mask-corners').children[editor.corner]?.focus();
const cornerHandle = (corner) => handleButton(`Corner ${corner + 1}`, { onfocus: () => update({ corner }) });

/** Only the keyboard presses this button, because mask-gestures.js handles the pointers. */
function edgeHandle(edge) {
  const onclick = () => {
    reshape(withEdgeSplit(selectedMask().points, edge), edge + 1);
    focusCorner();
  };
  return handleButton(`Add a corner after corner ${edge + 1}`, { onclick, onfocus: () => update({ corner: null }) });
}

function showHandles(points) {
  const corners = find('#mask-corners');
  placeHandles(corners, points, cornerHandle);
  placeHandles(find('#mask-edges'), editor.draft ? [] : splitPoints(points), edgeHandle);
  const marked = editor.draft ? points.length >= MIN_CORNERS && 0 : editor.corner;
  [...corners.children].forEach((handle, index) => handle.classList.toggle('selected', index === marked));
}

function showList() {
  const [list, names] = [find('#mask-list'), (editor.masks ?? []).map(({ name }) => name)];
  const chip = (name) => createElement('li', {}, createElement('button', { onclick: () => selectMask(name) }, name));
  renderIfChanged(list, names, () => names.map(chip));
  for (const button of list.querySelectorAll('button')) button.setAttribute('aria-pressed', button.textContent === editor.selected);
}

function showEditor() {
  const { draft, corner } = editor;
  const mask = draft ?? selectedMask();
  const points = editor.dragged ?? mask?.points;
  const focused = document.activeElement;
  showShapes(points);
  showHandles(points ?? []);
  showList();
  setText(find('#mask-hint'), hint());
  setText(find('#masks .refusal'), editor.error || (store.pollError ? 'The service does not answer.' : ''));
  const unsaved = [mask, ...(editor.masks ?? [])].find((each) => each?.warning);
  setText(find('#mask-warning'), unsaved ? `${unsaved.name}: ${unsaved.warning}` : '');
  if (focused !== nameField || !mask) nameField.value = mask?.name ?? '';
  nameField.disabled = !mask;
  dialog.classList.toggle('drawing', draft !== null);
  find('#draw-mask').disabled = find('#add-box').disabled = !editor.masks;
  find('#finish-mask').disabled = !(points?.length >= MIN_CORNERS);
  find('#remove-corner').disabled = draft ? points.length === 0 : corner === null;
  find('#delete-mask').disabled = !mask;
  // The keys must keep working when the focused control goes away.
  const isLost = focused.disabled || focused.getClientRects().length === 0 || focused === document.body;
  if (dialog.open && isLost && !find('#question').open) find('#mask-viewport').focus({ preventScroll: true });
}

/** Follows the page's store, and closes the editor if the token may no longer steer. */
export function showMasks() {
  dialog.style.setProperty('--aspect', frameAspect());
  if (dialog.open && !store.canSteer) dialog.close();
  if (dialog.open) showEditor();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === 'Escape' && event.target === nameField) {
    nameField.value = (editor.draft ?? selectedMask()).name;
    find('#mask-viewport').focus();
  } else if (event.key === 'Escape') {
    if (!cancelGesture()) return;
  } else if (event.key === 'Enter' && editor.draft && !event.target.matches('.tools button, .close')) {
    const name = nameField.value.trim();
    rename(name);
    if (editor.draft.name === name) finishDraft();
  } else if (event.target === nameField || !editByKey(event)) {
    return;
  } else if (event.target.matches('#mask-corners button')) {
    focusCorner();
  }
  event.preventDefault();
}

export function startMasks() {
  startMaskGestures();
  startFeed(find('#mask-frame canvas'), 'source/snapshot.jpg', () => REFRESH_MS);
  setInterval(() => dialog.open && !document.hidden && loadMasks(), POLL_MS);
  find('#open-masks').onclick = () => {
    showDialog(dialog);
    update({ masks: null, draft: null, error: '' });
    zoomBy(0);
    loadMasks();
  };
  dialog.onkeydown = onKey;
  // A change may fail after the dialog has closed, and the user must not believe that the area is hidden.
  onEditorChange(() => (dialog.open ? showEditor() : editor.error && toast(editor.error)));
  dialog.onclose = () => update({ draft: null, dragged: null, error: '' });
  find('#close-masks').onclick = async () => {
    const isUnfinished = editor.draft?.points.length >= MIN_CORNERS && !editor.draft.sending;
    if (!isUnfinished || (await askToConfirm('The new mask is not finished, and hides nothing yet. Discard it?', 'Discard'))) dialog.close();
  };
  nameField.onchange = () => rename(nameField.value.trim());
  find('#draw-mask').onclick = () => startDraft();
  find('#add-box').onclick = () => (startDraft(BOX), finishDraft());
  find('#finish-mask').onclick = finishDraft;
  find('#cancel-mask').onclick = cancelGesture;
  find('#remove-corner').onclick = removeCorner;
  find('#zoom-in').onclick = () => zoomBy(2);
  find('#zoom-out').onclick = () => zoomBy(0.5);
  find('#delete-mask').onclick = async () => {
    const name = editor.selected;
    if (await askToConfirm(`Delete the mask ${name}? What it hides will be visible again.`, 'Delete')) removeMask(name);
  };
}

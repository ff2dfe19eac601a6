// The grid of live views.

import { createElement, find, setText } from './dom.js';
import { dragToAim, scrollToZoom } from './gestures.js';
import { startFeed, stopFeed } from './pictures.js';
import { FRAMING, PROJECTIONS } from './projections.js';
import { hueOf, select, store } from './store.js';

const SELECTED_REFRESH_MS = 30;
const OTHERS_REFRESH_MS = 150;
/** A view whose aspect ratio exceeds this gets a row to itself. */
const PANORAMA_ASPECT = 2.5;

const tiles = new Map();
let enlarged = false;
let lastSelected = null;

/** Switches between showing only the selected view and showing all views. */
export function enlarge(on = !enlarged) {
  enlarged = on;
  showTiles();
  tiles.get(store.selected)?.figure.scrollIntoView({ block: 'nearest' });
}

/** Selects the view that lies `step` places on in the list. */
export function selectNext(step) {
  const next = store.views.at((store.views.findIndex(({ name }) => name === store.selected) + step) % store.views.length);
  if (!next) return;
  select(next.name);
  tiles.get(next.name).canvas.focus();
}

function makeTile(name) {
  // The focus alone selects nothing, or Tab would select each view on its way to the panel, and end at the last.
  const onkeydown = (event) => {
    if (event.key !== 'Enter' && event.key !== ' ') return;
    event.preventDefault();
    select(name);
  };
  const canvas = createElement('canvas', { tabIndex: 0, onkeydown, ondblclick: () => enlarge() });
  canvas.setAttribute('role', 'img');
  canvas.setAttribute('aria-label', `View ${name}`);
  const aim = createElement('span', { className: 'aim' });
  const button = createElement('button', { className: 'quiet', onclick: () => (select(name), enlarge()) });
  const caption = createElement('figcaption', {}, createElement('span', { className: 'dot' }), createElement('b', {}, name), aim, button);
  const error = createElement('p', { className: 'failure', hidden: true });
  const warnings = createElement('p', { className: 'warnings poor', hidden: true });
  const figure = createElement('figure', { onclick: () => select(name) }, createElement('div', { className: 'screen' }, canvas, error), caption, warnings);
  figure.dataset.view = name;
  figure.style.setProperty('--hue', hueOf(name));
  dragToAim(canvas, () => name);
  scrollToZoom(canvas, () => name);
  startFeed(canvas, `views/${name}/snapshot.jpg`, () => (store.selected === name ? SELECTED_REFRESH_MS : OTHERS_REFRESH_MS));
  return { figure, canvas, aim, button, error, warnings };
}

/** Returns a tile's caption: the view's aim, or its projection if it has no aim. */
function describe(view) {
  const keys = ['yaw', 'shift' in view ? 'shift' : 'pitch', 'fov', 'extent'].filter((key) => key in view);
  const figure = (key) => (key === 'extent' ? `${Number(view.extent.toFixed(1))} m wide` : `${FRAMING[key][0].toLowerCase()} ${Math.round(view[key]) + 0}°`);
  return keys.map(figure).join(' · ') || PROJECTIONS[view.projection];
}

export function showTiles() {
  const grid = find('#tiles');
  for (const [name, { figure, canvas }] of tiles) {
    if (store.views.some((view) => view.name === name)) continue;
    stopFeed(canvas);
    figure.remove();
    tiles.delete(name);
  }
  store.views.forEach((view, index) => {
    if (!tiles.has(view.name)) tiles.set(view.name, makeTile(view.name));
    const { figure, aim, button, error, warnings } = tiles.get(view.name);
    if (grid.children[index] !== figure) grid.insertBefore(figure, grid.children[index] ?? null);
    const selected = view.name === store.selected;
    const aspect = view.width / view.height || 16 / 9;
    figure.hidden = enlarged && !selected;
    figure.style.setProperty('--aspect', aspect);
    figure.classList.toggle('selected', selected);
    figure.classList.toggle('panorama', aspect > PANORAMA_ASPECT);
    figure.classList.toggle('aimable', store.canSteer && 'yaw' in view);
    setText(aim, describe(view));
    setText(error, view.error ?? '');
    error.hidden = !view.error;
    setText(warnings, view.formula_warnings?.join('\n') ?? '');
    warnings.hidden = !view.formula_warnings;
    setText(button, enlarged ? 'Show all' : 'Enlarge');
    button.hidden = store.views.length === 1;
  });
  const count = enlarged ? 1 : store.views.filter((view) => !(view.width / view.height > PANORAMA_ASPECT)).length;
  grid.dataset.columns = Math.max(1, Math.min(Math.ceil(Math.sqrt(count)), 4));
  // Up to two rows fit the window whole. More would be too small, so they scroll.
  grid.style.setProperty('--rows', Math.min(Math.ceil(count / grid.dataset.columns), 2) || 1);
  grid.style.setProperty('--others', enlarged ? 0 : store.views.length - 1);
  // A label on the frame, or an undo, may select a view that is scrolled out of sight. One under the pointer must stay
  // where it is, because a drag may be starting.
  const newlySelected = lastSelected && lastSelected !== store.selected && tiles.get(store.selected)?.figure;
  if (newlySelected && !newlySelected.matches(':hover')) newlySelected.scrollIntoView({ block: 'nearest' });
  lastSelected = store.selected;
  find('#no-views').hidden = store.views.length > 0 || store.pollError !== null;
}

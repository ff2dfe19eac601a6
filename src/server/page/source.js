// Shows the camera's frame with each view's outline on it. A click or a drag on the frame aims the selected view, and a
// click on another view's label selects that view.

import { find, onEscapeWhile, pointIn, renderIfChanged, setText, svgElement, toast } from './dom.js';
import { revertGesture } from './history.js';
import { uprightTurns } from './mount.js';
import { startFeed } from './pictures.js';
import { cancelPointing, pointAt } from './point-at.js';
import { distance } from './polygon.js';
import { presentMount } from './setup-edits.js';
import { frameAspect, hueOf, select, selectedView, store } from './store.js';

const REFRESH_MS = 250;
/** The time that a view takes to turn to a clicked spot. */
const GLIDE_SECONDS = 0.3;
/** A mouse that moves by fewer pixels than this clicks. */
const DRAG_THRESHOLD_PX = 3;
/** How far beside a label a finger or a mouse may land, in pixels. */
const LABEL_REACH_PX = { touch: 12, mouse: 3 };
/** The places of a label's baseline below its dot, in pixels, with the best first. */
const LABEL_LINES_PX = [-10, 19, -27, 36, -44, 53];

const source = find('#source');

/** Converts a point of the frame to where it is shown, or back. An upside-down camera's frame is shown upright. */
const upright = (point) => (source.matches('.upside-down') ? point.map((part) => 1 - part) : point);

/** Returns the SVG group for one view: its outline, and a labelled dot where it aims. */
function drawView({ name, outline, aim }, [width, height], labels) {
  const inPixels = (point) => upright(point).map((part, axis) => part * [width, height][axis]);
  const path = (outline ?? []).map((line) => `M${line.map(inPixels).join(' ')}`).join('');
  const group = svgElement('g', { 'data-view': name, class: name === store.selected ? 'selected' : '' });
  group.style.setProperty('--hue', hueOf(name));
  group.append(svgElement('path', { d: path, class: 'halo' }), svgElement('path', { d: path }));
  if (aim) {
    const [x, y] = inPixels(aim);
    const anchor = x < 36 ? 'start' : x > width - 36 ? 'end' : 'middle';
    // A label goes above its dot, or else to the nearest free line, so that every one can be read and picked.
    const isFree = (line) => line > 13 && line < height && !labels.some(([left, other]) => Math.abs(left - x) < 56 && Math.abs(other - line) < 15);
    const baseline = LABEL_LINES_PX.map((offset) => y + offset).find(isFree) ?? y + LABEL_LINES_PX[0];
    labels.push([x, baseline]);
    group.append(svgElement('circle', { cx: x, cy: y, r: 4 }), svgElement('text', { x, y: baseline, 'text-anchor': anchor }, name));
  }
  return group;
}

export function showSource() {
  source.style.setProperty('--aspect', frameAspect());
  source.classList.toggle('upside-down', store.setup !== null && uprightTurns(presentMount()) === 2);
  const size = [source.clientWidth, source.clientHeight];
  const content = [size, upright([0, 0]), store.selected, store.views.map(({ name, outline, aim }) => [name, outline, aim])];
  renderIfChanged(find('#outlines'), content, () => {
    const labels = [];
    // The selected view is drawn last, so that it lies on top.
    return store.views.map((view) => drawView(view, size, labels)).sort((a, b) => a.matches('.selected') - b.matches('.selected'));
  });
}

/** Switches the frame between the side panel and the large place of the views. */
export function enlargeSource(on = !find('main.source-large')) {
  find('main').classList.toggle('source-large', on);
  setText(find('#enlarge-source'), on ? 'Shrink' : 'Enlarge');
}

/** Returns the name of the view whose label or dot is nearest to a pointer, if that is within reach. */
function labelAt({ clientX, clientY }, reach) {
  const marks = [...document.querySelectorAll('#outlines :is(text, circle)')].map((mark) => {
    const { left, top, right, bottom } = mark.getBoundingClientRect();
    const away = Math.hypot(Math.max(left - clientX, clientX - right, 0), Math.max(top - clientY, clientY - bottom, 0));
    return { name: mark.parentNode.dataset.view, away };
  });
  return marks.filter(({ away }) => away <= reach).sort((a, b) => a.away - b.away)[0]?.name;
}

/** A view that cannot turn, or a user who may only watch, gets the view that looks nearest to the spot instead. */
function selectNearest(point) {
  const others = store.views.filter((view) => view.aim && 'yaw' in view);
  const nearest = others.sort((a, b) => distance(a.aim, point) - distance(b.aim, point))[0];
  if (nearest) select(nearest.name);
  else if (store.canSteer) toast(`${store.selected} always shows the whole picture. To aim it, give it another projection.`, 'note');
}

export function startSource() {
  startFeed(source.querySelector('canvas'), 'source/snapshot.jpg', () => REFRESH_MS);
  new ResizeObserver(showSource).observe(source);
  find('#enlarge-source').onclick = () => enlargeSource();

  function pick(event, glide) {
    const [view, point] = [selectedView(), upright(pointIn(source, [event.clientX, event.clientY]))];
    if (!view || point.some((part) => part < 0 || part > 1)) return;
    if (store.canSteer && 'yaw' in view) pointAt(view, point, glide);
    else selectNearest(point);
  }

  let press = null;
  source.onpointerdown = (event) => {
    const isMouse = event.pointerType === 'mouse';
    const label = labelAt(event, LABEL_REACH_PX[isMouse ? 'mouse' : 'touch']);
    press = event.button === 0 ? { at: [event.clientX, event.clientY], label, isHeld: isMouse } : null;
    if (isMouse && press) source.setPointerCapture(event.pointerId);
  };
  source.onpointermove = (event) => {
    if (!press?.isHeld) {
      source.classList.toggle('on-label', ![undefined, store.selected].includes(labelAt(event, LABEL_REACH_PX.mouse)));
      return;
    }
    press.moved ||= distance(press.at, [event.clientX, event.clientY]) >= DRAG_THRESHOLD_PX;
    if (!press.moved) return;
    // A drag that starts on a label takes that view along.
    if (press.label && press.label !== store.selected) select(press.label);
    pick(event, 0);
  };
  source.onpointerup = source.onpointercancel = () => press && (press.isHeld = false);
  source.onclick = (event) => {
    if (!press || press.moved) return;
    if (press.label && press.label !== store.selected) select(press.label);
    else pick(event, GLIDE_SECONDS);
  };
  onEscapeWhile(() => press?.isHeld, () => {
    press = null;
    cancelPointing();
    revertGesture();
  });
}

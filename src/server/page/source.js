// Shows the camera's frame with each view's outline on it. A click or a drag on the frame aims the selected view.

import { find, pointIn, renderIfChanged, svgElement } from './dom.js';
import { startFeed } from './pictures.js';
import { frameAspect, hueOf, selectedView, steer, store } from './store.js';

const REFRESH_MS = 250;
/** The time that a view takes to turn to a clicked spot. */
const GLIDE_SECONDS = 0.3;
/** The width of the SVG overlay's viewBox. */
const WIDTH = 360;

/** Returns the SVG group for one view: its outline, and a labelled dot where it aims. */
function drawView({ name, outline, aim }, height) {
  const toViewBox = ([x, y]) => [x * WIDTH, y * height];
  const path = (outline ?? []).map((line) => `M${line.map(toViewBox).join(' ')}`).join('');
  const group = svgElement('g', { 'data-view': name, class: name === store.selected ? 'selected' : '' });
  group.style.setProperty('--hue', hueOf(name));
  group.append(svgElement('path', { d: path, class: 'halo' }), svgElement('path', { d: path }));
  if (aim) {
    const [x, y] = toViewBox(aim);
    const anchor = aim[0] < 0.12 ? 'start' : aim[0] > 0.88 ? 'end' : 'middle';
    const label = svgElement('text', { x, y: y < 24 ? y + 17 : y - 9, 'text-anchor': anchor }, name);
    group.append(svgElement('circle', { cx: x, cy: y, r: 3.5 }), label);
  }
  return group;
}

export function showSource() {
  const height = WIDTH / frameAspect();
  const svg = find('#outlines');
  find('#source').style.setProperty('--aspect', frameAspect());
  svg.setAttribute('viewBox', `0 0 ${WIDTH} ${height}`);
  // The selected view is drawn last, so that it lies on top.
  const views = [...store.views].sort((a, b) => (a.name === store.selected) - (b.name === store.selected));
  const content = [height, store.selected, views.map(({ name, outline, aim }) => [name, outline, aim])];
  renderIfChanged(svg, content, () => views.map((view) => drawView(view, height)));
}

export function startSource() {
  const source = find('#source');
  startFeed(source.querySelector('canvas'), 'source/snapshot.jpg', () => REFRESH_MS);

  function lookAt(event, glide) {
    const view = selectedView();
    const point = pointIn(source, [event.clientX, event.clientY]);
    if (view && 'yaw' in view && point.every((part) => part >= 0 && part <= 1)) steer(view.name, { look_at: point, glide });
  }
  let pressed = false;
  source.onpointerdown = (event) => (pressed = event.button === 0 && event.pointerType === 'mouse');
  source.onpointerleave = source.onpointerup = () => (pressed = false);
  source.onpointermove = (event) => pressed && lookAt(event, 0);
  source.onclick = (event) => lookAt(event, GLIDE_SECONDS);
}

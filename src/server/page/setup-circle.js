// The set-up's step for the image circle: its centre, its rim, and the field of view that the rim spans.

import { createElement, find, setText, toast } from './dom.js';
import { notANumber, numberField, parseNumber, repeatWhileHeld, rounded, showValue, slider } from './fields.js';
import { setCircle } from './setup-edits.js';
import { store } from './store.js';

const RIM_POINTS = 96;
/** The slider's range of the field of view, in degrees, and the step of its buttons. */
const FOV = { min: 60, max: 260, step: 0.5 };
/** A radius stays above this fraction of the frame's shorter side, so that the handles stay apart. */
const MIN_RADIUS = 0.08;

const toPoint = (pixel) => pixel.map((part, axis) => (part + 0.5) / store.setup.frame[axis]);
const toPixel = (point) => point.map((part, axis) => part * store.setup.frame[axis] - 0.5);
const onRim = ({ centre: [x, y], radii: [rx, ry] }, turns) => toPoint([x + rx * Math.cos(2 * Math.PI * turns), y + ry * Math.sin(2 * Math.PI * turns)]);
/** Returns how far a point is from the centre along each axis, in radii. */
const inRadii = ({ centre, radii }, point) => toPixel(point).map((part, axis) => (part - centre[axis]) / radii[axis]);

function centreHandle(circle) {
  const move = (point) => setCircle('move the circle', { centre: toPixel(point).map((part) => rounded(part, 1)) });
  return { label: 'Centre of the circle', point: toPoint(circle.centre), move };
}

/** Returns a handle on the rim, which scales the whole circle, or only its radius along `axis`. */
function rimHandle(circle, turns, label, axis) {
  const move = (point) => {
    const offset = inRadii(circle, point);
    const least = (MIN_RADIUS * Math.min(...store.setup.frame)) / Math.min(...circle.radii);
    const factor = Math.max(axis === undefined ? Math.hypot(...offset) : Math.abs(offset[axis]), least);
    setCircle('resize the circle', { radii: circle.radii.map((radius, at) => rounded((axis ?? at) === at ? radius * factor : radius, 1)) });
  };
  return { label, point: onRim(circle, turns), move };
}

function fovControl() {
  const setFov = (fov) => setCircle('change the field of view', { fov });
  const { element, input } = slider('Field of view', setFov);
  const field = numberField({ inputMode: 'decimal', ariaLabel: 'Field of view' });
  Object.assign(input, FOV);
  const show = () => {
    input.value = store.setup.circle.fov;
    showValue(field, rounded(store.setup.circle.fov, 1));
  };
  field.onchange = () => {
    if (Number.isNaN(parseNumber(field.value))) toast(notANumber(field.value));
    else setFov(parseNumber(field.value));
    show();
  };
  const [narrower, wider] = [['Narrower', '−', -FOV.step], ['Wider', '+', FOV.step]].map(([ariaLabel, text, step]) => {
    const button = createElement('button', { ariaLabel }, text);
    repeatWhileHeld(button, () => setFov(rounded(store.setup.circle.fov + step, 1)));
    return button;
  });
  const withUnit = createElement('span', { className: 'with-unit' }, field, createElement('span', {}, '°'));
  find('#lens-fov').append(createElement('span', { className: 'hint' }, 'Field of view'), narrower, withUnit, wider);
  find('#lens-fov').after(element);
  return show;
}

export function circleStep(redraw) {
  const showFov = fovControl();
  const ovalButton = find('#oval');
  let isOval = false;
  const show = () => {
    const { circle, frame } = store.setup;
    ovalButton.ariaPressed = isOval;
    find('#step-circle fieldset').disabled = !circle;
    const lack = frame ? 'This lens has no single image circle. Its keys can be typed under Settings.' : 'The camera has sent no picture yet.';
    const how = isOval ? 'Drag each handle to the edge of the picture.' : 'Drag the ring to the edge of the round picture, and its inside to centre it.';
    setText(find('#circle-hint'), circle ? how : lack);
    if (circle) showFov();
  };
  ovalButton.onclick = () => {
    isOval = !isOval;
    redraw();
  };
  return {
    show,
    lines() {
      const { circle } = store.setup;
      return circle ? [{ kind: 'rim', points: Array.from({ length: RIM_POINTS + 1 }, (_, at) => onRim(circle, at / RIM_POINTS)) }] : [];
    },
    handles() {
      const { circle } = store.setup;
      if (!circle) return [];
      // A frame often crops its circle at the sides, so a round one has its handles on the diagonals.
      const rim = [0, 1, 2, 3].map((quarter) => (isOval
        ? rimHandle(circle, quarter / 4, `${['Width', 'Height'][quarter % 2]} of the oval`, quarter % 2)
        : rimHandle(circle, (quarter + 0.5) / 4, 'Rim of the circle')));
      return [centreHandle(circle), ...rim];
    },
    grab(point, isZoomed) {
      const { circle } = store.setup;
      if (!circle) return undefined;
      const [x, y] = inRadii(circle, point);
      const away = Math.hypot(x, y) - 1;
      if (!isOval && Math.abs(away) < (isZoomed ? 0.04 : 0.15)) return rimHandle(circle, Math.atan2(y, x) / 2 / Math.PI);
      return away < 0 && !isZoomed ? { ...centreHandle(circle), isWhole: true } : undefined;
    },
  };
}

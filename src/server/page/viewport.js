// A live picture that can be zoomed, panned and turned within a box. A point is [x, y] in fractions of the picture, and a
// position is in pixels from the box's top left corner.

import { createElement } from './dom.js';
import { startFeed } from './pictures.js';

const MAX_ZOOM = 6;
/** The room round the picture, in pixels, for handles on its edge. */
const MARGIN_PX = 14;
const REFRESH_MS = 300;
const LOUPE = { sizePx: 116, power: 3, liftPx: 104 };

/** Turns a vector clockwise by a number of quarter turns. */
const turned = ([x, y], quarters) => [[x, y], [-y, x], [-x, -y], [y, -x]][quarters & 3];

export function createViewport(box) {
  const canvas = createElement('canvas', { className: 'detailed picture', role: 'img', ariaLabel: 'The live picture' });
  const loupe = createElement('canvas', { className: 'loupe', hidden: true });
  box.append(canvas, loupe);
  let [aspect, quarters, zoom, pan] = [1, 0, 1, [0, 0]];
  /** The size of the box, and that of the picture before it is turned. */
  let [room, size] = [[1, 1], [1, 1]];

  function layOut() {
    room = [box.clientWidth, box.clientHeight];
    const upright = turned([aspect, 1], quarters).map(Math.abs);
    const scale = Math.max(zoom * Math.min(...room.map((side, axis) => (side - 2 * MARGIN_PX) / upright[axis])), 1);
    size = [aspect * scale, scale];
    pan = pan.map((part, axis) => {
      const slack = Math.max((upright[axis] * scale - room[axis]) / 2 + MARGIN_PX, 0);
      return Math.min(Math.max(part, -slack), slack);
    });
    const transform = `translate(-50%, -50%) translate(${pan[0]}px, ${pan[1]}px) rotate(${90 * quarters}deg)`;
    Object.assign(canvas.style, { width: `${size[0]}px`, height: `${size[1]}px`, transform });
  }

  const toPosition = (point) => turned(point.map((part, axis) => (part - 0.5) * size[axis]), quarters).map((part, axis) => part + pan[axis] + room[axis] / 2);
  const toPoint = (position) => turned(position.map((part, axis) => part - pan[axis] - room[axis] / 2), -quarters).map((part, axis) => part / size[axis] + 0.5);

  /** Magnifies the picture by `factor`, and pans it so that what was at the position `from` is at `to`. */
  function zoomBy(factor, from = room.map((side) => side / 2), to = from) {
    const held = toPoint(from);
    zoom = Math.min(Math.max(zoom * factor, 1), MAX_ZOOM);
    layOut();
    pan = toPosition(held).map((part, axis) => pan[axis] + to[axis] - part);
    layOut();
  }

  /** Shows the surroundings of a point, with these polylines, clear of the finger that is at `finger`. */
  function magnify(point, finger, polylines) {
    const { sizePx, power, liftPx } = LOUPE;
    const half = sizePx / 2;
    const [x, y] = finger[1] - liftPx >= half ? [finger[0], finger[1] - liftPx] : [finger[0] + (finger[0] > room[0] / 2 ? -liftPx : liftPx), half];
    Object.assign(loupe, { hidden: false, width: sizePx * devicePixelRatio, height: sizePx * devicePixelRatio });
    Object.assign(loupe.style, { width: `${sizePx}px`, left: `${Math.min(Math.max(x, half), room[0] - half) - half}px`, top: `${y - half}px` });
    const context = loupe.getContext('2d');
    const inLoupe = (other) => other.map((part, axis) => (part - point[axis]) * size[axis] * power);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(half, half);
    context.rotate((quarters * Math.PI) / 2);
    context.drawImage(canvas, ...inLoupe([0, 0]), size[0] * power, size[1] * power);
    const stroke = (lines, strokeStyle, lineWidth) => {
      Object.assign(context, { strokeStyle, lineWidth }).beginPath();
      for (const line of lines) line.forEach((at, index) => (index ? context.lineTo(...at) : context.moveTo(...at)));
      context.stroke();
    };
    const hairs = [0, 1, 2, 3].map((quarter) => [turned([5, 0], quarter), turned([18, 0], quarter)]);
    stroke(polylines.map((line) => line.map(inLoupe)), '#4cc9b8', 1);
    stroke(hairs, '#000', 3.5);
    stroke(hairs, '#fff', 1.5);
  }

  return {
    toPosition,
    toPoint,
    zoomBy,
    magnify,
    hideLoupe: () => (loupe.hidden = true),
    isZoomed: () => zoom > 1,
    /** Returns the position nearest to this one at which a handle can still be seen. */
    inSight: (position) => position.map((part, axis) => Math.min(Math.max(part, MARGIN_PX), room[axis] - MARGIN_PX)),
    show(picture) {
      ({ aspect, quarters } = picture);
      startFeed(canvas, picture.path, () => REFRESH_MS);
      layOut();
    },
  };
}

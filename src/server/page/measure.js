// The "Measure" dialog, which gives the distance between two points on the floor, picked on a view or on the frame.

import { locate } from './api.js';
import { createElement, find, renderIfChanged, setText, showDialog } from './dom.js';
import { ensureHeight, heightControl } from './height.js';
import { errorMessage } from './messages.js';
import { uprightTurns } from './mount.js';
import { distance, onFrame } from './polygon.js';
import { presentMount } from './setup-edits.js';
import { createStage } from './stage.js';
import { allSent, frameAspect, store, viewNamed } from './store.js';

/** The tape is drawn in this many pieces, since a straight line on the floor is bent in most pictures. */
const TAPE_PIECES = 8;
/** A point that is less than this far below the horizon, in degrees, moves a long way for a small error of level. */
const GRAZING = 10;

const dialog = find('#measure');
let [stage, showHeight] = [];
/** The name of the view that is shown, or null for the camera's frame. */
let viewName = null;
/** The ends of the tape. Each has its `point` in the picture, and the service's answer as `place`. */
let ends = [];
let tape = [];
let failure = '';
/** What the ends were last located for, so that they are located again when the picture or the camera changes. */
let locatedFor = '';
let [isLocating, isStale] = [false, false];

const pictureSize = () => (viewName === null ? store.setup.frame : [viewNamed(viewName).width, viewNamed(viewName).height]);

async function locateEnds() {
  await allSent();
  const [name, size] = [viewName, pictureSize()];
  const pointOf = ({ x, y }) => (x === null ? null : [x, y].map((part, axis) => (part + 0.5) / size[axis]));
  await Promise.all(ends.map(async (end) => {
    const { point, place } = end;
    // An end without a point stays where it is on the frame, and looks for its place in a new picture.
    const [x, y] = point?.map((part, axis) => Math.min(Math.max(part * size[axis] - 0.5, 0), size[axis] - 1)) ?? [];
    if (!point && !place?.frame) return;
    const answer = await locate(name, point ? { x, y } : { frame: place.frame });
    if (name === viewName) Object.assign(end, { place: answer, point: end.point ?? pointOf(answer) });
  }));
  const [a, b] = ends.map(({ place }) => place?.floor);
  const between = (step) => locate(name, { floor: a.map((part, axis) => part + ((b[axis] - part) * step) / TAPE_PIECES) }).then(pointOf, () => null);
  const points = a && b && !isStale ? await Promise.all(Array.from({ length: TAPE_PIECES + 1 }, (_, step) => between(step))) : [];
  // A piece that leaves the picture, or crosses a panorama's seam, is left out.
  tape = isStale ? [] : points.slice(1).map((point, at) => [points[at], point]).filter(([from, to]) => from && to && distance(from, to) < 0.5);
}

/** Locates the ends. Only one round of requests is on its way at a time, however fast a handle is dragged. */
async function update() {
  [isStale, tape] = [true, []];
  if (isLocating) return;
  isLocating = true;
  while (isStale) {
    isStale = false;
    failure = await locateEnds().then(() => '', errorMessage);
    showMeasure();
  }
  isLocating = false;
}

function addEnd(point) {
  if (point.some((part) => part < 0 || part > 1) || !pictureSize()?.[0]) return;
  ends = [...(ends.length < 2 ? ends : []), { point }];
  update();
}

/** Returns the distance, and the line of text below it. */
function reading() {
  if (failure) return ['', failure];
  if (!presentMount().height) return ['', store.canSteer ? 'Give the camera’s height first.' : 'Somebody who may steer must first give the camera’s height.'];
  const places = ends.map(({ place }) => place).filter(Boolean);
  if (places.some(({ frame }) => !frame)) return ['', 'The camera sees nothing there. Pick a spot inside its picture.'];
  if (places.some(({ floor }) => !floor)) return ['', 'A point is above the horizon. Move it onto the floor.'];
  if (places.length < 2) return ['', ends.length === 0 ? 'Pick a point on the floor.' : 'Pick a second point on the floor.'];
  const doubt = places.some(({ pitch }) => pitch > -GRAZING) && 'A point is near the horizon, so this is rough.';
  const guess = store.setup.guessed && 'The lens is only a guess, so this is rough.';
  return [`${distance(places[0].floor, places[1].floor).toFixed(2)} m`, doubt || guess || 'Drag a point, or pick a new one to start again.'];
}

const tool = {
  lines: () => tape.map((points) => ({ kind: 'trace', points })),
  tap: addEnd,
  handles: () => ends.filter(({ point }) => point).map((end) => ({
    label: `Point ${ends.indexOf(end) + 1}`,
    point: end.point,
    move(to) {
      end.held ??= end.point;
      end.point = onFrame(to);
      update();
    },
    drop: () => delete end.held,
  })),
  cancel() {
    for (const end of ends) [end.point, end.held] = [end.held ?? end.point, null];
    update();
  },
};

function showPictureChoice() {
  const choose = (name) => () => {
    viewName = name;
    stage.zoomOut();
    showMeasure();
  };
  // A formula's `map` replaces the projection, so the service cannot tell what such a view shows.
  const names = [null, ...store.views.filter((view) => !view.map).map(({ name }) => name)];
  const list = find('#measure-on');
  renderIfChanged(list, names, () => names.map((name) => createElement('button', { onclick: choose(name) }, name ?? 'Camera picture')));
  names.forEach((name, at) => (list.children[at].ariaPressed = name === viewName));
}

export function showMeasure() {
  if (!dialog.open) return;
  if (!viewNamed(viewName) || viewNamed(viewName).map) viewName = null;
  const view = viewNamed(viewName);
  const situation = JSON.stringify([viewName, view?.outline, view?.aim, store.setup.mount, store.setup.typed]);
  if (situation !== locatedFor) {
    locatedFor = situation;
    for (const end of ends) if (end.place?.frame) end.point = null;
    update();
  }
  const [metres, hint] = reading();
  setText(find('#distance'), metres);
  setText(find('#measure-hint'), hint);
  find('#measure .height').disabled = !store.canSteer;
  showHeight();
  showPictureChoice();
  const picture = view ? { path: `views/${viewName}/snapshot.jpg`, aspect: view.width / view.height || 1 } : { path: 'source/snapshot.jpg', aspect: frameAspect() };
  stage.show({ ...picture, quarters: view ? 0 : uprightTurns(presentMount()) }, tool);
}

export function startMeasure() {
  stage = createStage(find('#measure .stage'));
  showHeight = heightControl(find('#measure .height'));
  find('#open-measure').onclick = async () => {
    if (!store.setup || (store.canSteer && !(await ensureHeight()))) return;
    [viewName, ends, tape] = [store.selected, [], []];
    showDialog(dialog);
    showMeasure();
    stage.zoomOut();
  };
  find('#add-end').onclick = () => {
    addEnd(onFrame(stage.pointAt([ends.length === 1 ? 0.6 : 0.4, 0.6])));
    showMeasure();
    stage.focusHandle(ends.length - 1);
  };
}

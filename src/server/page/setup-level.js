// The set-up's step that levels the horizon: by two points on it, by upright edges, or by small nudges.

import { request } from './api.js';
import { find, setText, toast } from './dom.js';
import { repeatWhileHeld } from './fields.js';
import { record } from './history.js';
import { errorMessage } from './messages.js';
import { parseMount, tipped } from './mount.js';
import { distance, onFrame } from './polygon.js';
import { presentMount, setMount, withMount } from './setup-edits.js';
import { selectedView, store } from './store.js';

const LABEL = 'level the camera';
const NUDGE_DEGREES = 0.2;
/** An upright edge is at least this long, in fractions of the frame. */
const MIN_EDGE = 0.03;

export function levelStep(stage, redraw) {
  /** This is "horizon" or "uprights" once the user has chosen. */
  let chosen = null;
  /** The upright edges as pairs of points, and the one that is being drawn. */
  let [uprights, stroke] = [[], null];
  /** The two points of the horizon as the user placed them, and the mount that they belong to. */
  let placed = null;
  let requests = 0;

  // Seen from a ceiling, the horizon lies on the rim of the picture or beyond it.
  const method = () => chosen ?? (presentMount().surface === 'wall' ? 'horizon' : 'uprights');

  /** Returns the user's two points, or else two that lie well apart on the mount's horizon. */
  function horizonPoints() {
    if (placed?.mount === store.setup.mount) return placed.points;
    const seen = (store.setup.horizon ?? []).flat();
    if (seen.length < 2) return [[0.25, 0.5], [0.75, 0.5]];
    // Two opposite points of a full ring would leave the tilt about their axis open.
    const [a, b] = presentMount().surface === 'wall' ? [0.25, 0.75] : [0.1, 0.4];
    const line = presentMount().surface === 'wall' ? seen.toSorted((p, q) => along(seen, p) - along(seen, q)) : seen;
    return [a, b].map((share) => line[Math.floor(share * line.length)]);
  }

  async function level(body) {
    const own = (requests += 1);
    try {
      const { mount } = await request('POST', 'api/setup/level', body);
      if (own !== requests) return;
      if (body.horizon) placed = { points: body.horizon, mount };
      setMount(LABEL, parseMount(mount));
    } catch (error) {
      toast(errorMessage(error));
      placed = null;
    }
    redraw();
  }

  /** Records the edges with the mount that they give, so that one undo takes back both. */
  function setUprights(next) {
    record(LABEL, withMount({ read: () => uprights, write: (state) => ((uprights = state), redraw()) }));
    uprights = next;
    redraw();
  }

  const levelByUprights = () => uprights.length > 1 && level({ verticals: uprights });

  const horizonHandle = (point, at, points) => ({
    label: `Point ${at + 1} of the horizon`,
    point,
    move: (to) => (placed = { points: points.with(at, onFrame(to)), mount: store.setup.mount }),
    drop: () => level({ horizon: placed.points }),
  });

  const uprightHandles = (edge, index) => edge.map((point, at) => ({
    label: `End ${at + 1} of edge ${index + 1}`,
    point,
    move: (to) => setUprights(uprights.with(index, edge.with(at, onFrame(to)))),
    drop: levelByUprights,
  }));

  function drawUpright(point) {
    const drop = () => {
      const edge = stroke;
      stroke = null;
      if (distance(...edge) < MIN_EDGE) return;
      setUprights([...uprights, edge]);
      levelByUprights();
    };
    return { point, move: (to) => (stroke = [point, to].map(onFrame)), drop };
  }

  for (const button of document.querySelectorAll('[data-method]')) {
    button.onclick = () => {
      chosen = button.dataset.method;
      redraw();
    };
  }
  for (const button of document.querySelectorAll('[data-nudge]')) {
    const [key, sign] = button.dataset.nudge.split(' ');
    repeatWhileHeld(button, () => setMount('nudge the level', tipped(presentMount(), selectedView()?.yaw ?? 0, { [key]: sign * NUDGE_DEGREES })));
  }
  find('#clear-uprights').onclick = () => setUprights([]);
  find('#add-upright').onclick = () => {
    const across = uprights.length % 2 ? 0.65 : 0.35;
    setUprights([...uprights, [[across, 0.4], [across, 0.6]].map(stage.pointAt).map(onFrame)]);
    stage.focusHandle(2 * uprights.length - 2);
  };

  function hint() {
    if (method() === 'horizon') return 'Drag both points onto the horizon, or onto things that are as high as the camera.';
    return ['Draw along an upright edge, such as a door frame.', 'Now draw along a second one, far from the first.'][uprights.length] ?? 'Drag the ends to correct an edge, or draw more.';
  }

  return {
    cancel: () => ([stroke, placed] = [null, null]),
    show() {
      for (const button of document.querySelectorAll('[data-method]')) button.ariaPressed = button.dataset.method === method();
      setText(find('#level-hint'), hint());
      find('#add-upright').hidden = find('#clear-uprights').hidden = method() === 'horizon';
      find('#clear-uprights').disabled = uprights.length === 0;
    },
    lines: () => [
      ...(store.setup.horizon ?? []).map((points) => ({ kind: 'horizon', points })),
      ...(method() === 'uprights' ? [...uprights, ...(stroke ? [stroke] : [])] : []).map((points) => ({ kind: 'trace', points })),
    ],
    handles: () => (method() === 'horizon' ? horizonPoints().map(horizonHandle) : uprights.flatMap(uprightHandles)),
    grab: (point) => (method() === 'uprights' ? drawUpright(point) : undefined),
    tap(point) {
      if (method() !== 'horizon') return;
      const [nearest] = horizonPoints().map(horizonHandle).sort((a, b) => distance(a.point, point) - distance(b.point, point));
      nearest.move(point);
      nearest.drop();
    },
  };
}

/** Returns a point's coordinate along the axis in which `points` are spread most. */
function along(points, point) {
  const [across, down] = [0, 1].map((axis) => points.map((other) => other[axis])).map((parts) => Math.max(...parts) - Math.min(...parts));
  return point[across >= down ? 0 : 1];
}

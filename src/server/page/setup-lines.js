// The set-up's step that fits the lens to the straight edges of the scene, with edges that the user traces if need be.

import { request } from './api.js';
import { find, onEscapeWhile, setText } from './dom.js';
import { record } from './history.js';
import { errorMessage, sentence } from './messages.js';
import { mountSpec, parseMount, tiltBetween } from './mount.js';
import { distance, onFrame } from './polygon.js';
import { presentMount, setMount, setSpec } from './setup-edits.js';
import { allSent, store } from './store.js';

const TIMEOUT_MS = 120000;
/** The service answers with this status if the scene's edges do not give a lens. */
const TOO_FEW_EDGES = 422;
/** A trace keeps points this far apart, and must be this long, in fractions of the frame. */
const [TRACE_SPACING, MIN_TRACE] = [0.01, 0.05];
/** A fit that is less sure than this, in degrees, is worth some tracing. */
const DOUBTFUL = 2;
/** A suggested tilt that differs from the mount's by less than this, in degrees, is not offered. */
const MIN_TILT = 0.2;

/** A trace of three points is a curve with a handle on each, which needs no steady hand and no pointer. */
const isCurve = (trace) => trace.length === 3;

/** Returns points along the parabola through three points. */
function curveThrough([a, b, c]) {
  const at = (t) => onFrame([0, 1].map((axis) => a[axis] * (1 - t) * (1 - 2 * t) + 4 * b[axis] * t * (1 - t) + c[axis] * t * (2 * t - 1)));
  return Array.from({ length: 17 }, (_, step) => at(step / 16));
}

const pointsOf = (trace) => (isCurve(trace) ? curveThrough(trace) : trace);

export function linesStep(stage, redraw) {
  /** The traced edges, and the one that is being drawn. */
  let [traces, stroke, isTracing] = [[], null, false];
  /** The service's answer, with the lens and the mount that it left in effect, or null. */
  let fit = null;
  let [search, failure] = [null, ''];

  const fitInEffect = () => (fit && fit.applied === store.setup.live.lens ? fit : null);
  const suggestedMount = () => ({ ...parseMount(fit.mount), height: presentMount().height });
  /** The suggestion holds only while the camera is as it was, apart from its height. */
  const tilt = () => (fitInEffect()?.mount && fit.start === mountSpec({ ...presentMount(), height: 0 }) ? tiltBetween(suggestedMount(), presentMount()) : 0);

  function setTraces(label, next) {
    record(label, { read: () => traces, write: (state) => ((traces = state), redraw()) });
    traces = next;
    redraw();
  }

  async function straighten() {
    const own = (search = new AbortController());
    const timer = setTimeout(() => own.abort(), TIMEOUT_MS);
    failure = '';
    redraw();
    try {
      await allSent();
      const start = mountSpec({ ...presentMount(), height: 0 });
      const answer = await request('POST', 'api/setup/straighten', { traces: traces.map(pointsOf) }, own.signal);
      await setSpec('straighten lines', 'lens', answer.lens);
      [fit, isTracing] = [{ ...answer, start, applied: store.setup.live.lens }, false];
    } catch (error) {
      if (search !== own) return;
      isTracing ||= error.status === TOO_FEW_EDGES;
      failure = error.status === TOO_FEW_EDGES ? 'Too few straight edges were found. Draw along three or more long ones, and try again.' : errorMessage(error);
    } finally {
      clearTimeout(timer);
    }
    search = null;
    redraw();
  }

  function stop() {
    search?.abort();
    search = null;
    redraw();
  }

  function status() {
    if (search) return ['Looking for straight edges…', ''];
    if (failure) return [failure, 'poor'];
    if (isTracing) return ['Draw roughly along long edges that are straight in the room, such as door frames.', ''];
    if (!fitInEffect()) return [`${store.setup.guessed ? 'The lens is only a guess. ' : ''}This finds the lens from edges that should be straight.`, ''];
    const sureness = `Straightened from ${fit.edges.length} edges, to within about ${Math.max(fit.uncertainty, 0.1).toFixed(1)}°.`;
    return fit.uncertainty > DOUBTFUL ? [`${sureness} Tracing more edges may help.`, 'poor'] : [sureness, 'good'];
  }

  find('#straighten').onclick = () => (search ? stop() : straighten());
  onEscapeWhile(() => search, stop);
  find('#apply-tilt').onclick = () => {
    setMount('level the camera', suggestedMount());
    find('#straighten').focus();
  };
  find('#trace').onclick = () => {
    [isTracing, failure] = [!isTracing, ''];
    redraw();
  };
  find('#clear-traces').onclick = () => setTraces('clear the traces', []);
  find('#add-trace').onclick = () => {
    setTraces('trace an edge', [...traces, [[0.35, 0.35], [0.5, 0.32], [0.65, 0.35]].map(stage.pointAt).map(onFrame)]);
    stage.focusHandle(traces.filter(isCurve).length * 3 - 3);
  };

  return {
    isBusy: () => search !== null,
    leave: () => search && stop(),
    cancel: () => (stroke = null),
    show() {
      const [text, kind] = status();
      setText(find('#lines-status'), text);
      find('#lines-status').className = kind;
      const notes = search || isTracing ? [] : (fitInEffect()?.notes ?? []);
      setText(find('#lines-notes'), notes.map(sentence).join(' '));
      setText(find('#straighten'), search ? 'Stop' : 'Straighten lines');
      Object.assign(find('#straighten'), { disabled: !store.setup.frame }).classList.toggle('busy', search !== null);
      find('#apply-tilt').hidden = isTracing || search !== null || tilt() < MIN_TILT;
      setText(find('#apply-tilt'), `Level by ${tilt().toFixed(1)}°`);
      find('#trace').ariaPressed = isTracing;
      find('#add-trace').hidden = !isTracing;
      Object.assign(find('#clear-traces'), { hidden: !isTracing, disabled: traces.length === 0 });
    },
    lines: () => [
      ...((!isTracing && fitInEffect()?.edges) || []).map((points) => ({ kind: 'edge', points })),
      ...[...traces, ...(stroke ? [stroke] : [])].map((trace) => ({ kind: 'trace', points: pointsOf(trace) })),
    ],
    handles: () => (isTracing ? traces : []).flatMap((trace, index) => (isCurve(trace) ? trace : []).map((point, at) => ({
      label: `Point ${at + 1} of trace ${index + 1}`,
      point,
      move: (to) => setTraces('move a trace', traces.with(index, trace.with(at, onFrame(to)))),
    }))),
    grab(point) {
      if (!isTracing) return undefined;
      const move = (to) => {
        stroke ??= [onFrame(point)];
        if (distance(stroke.at(-1), onFrame(to)) >= TRACE_SPACING) stroke.push(onFrame(to));
      };
      const drop = () => {
        const drawn = stroke;
        [stroke, failure] = [null, ''];
        if (distance(drawn[0], drawn.at(-1)) >= MIN_TRACE) setTraces('trace an edge', [...traces, drawn]);
      };
      return { point, move, drop };
    },
  };
}

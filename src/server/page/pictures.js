// Keeps any number of canvases showing live pictures. A browser opens at most six connections to a host, and an MJPEG
// stream would hold one permanently, so the canvases take turns at fetching snapshots instead.

import { fetchBitmap } from './api.js';
import { find } from './dom.js';

/** This limit leaves two of the browser's six connections free for steering and status requests. */
const MAX_CONCURRENT_FETCHES = 4;
const RETRY_MS = 1000;

/** The state of each canvas's feed, by canvas. */
const feeds = new Map();
let fetching = 0;
let timer;

const visibilityObserver = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (feeds.has(target)) feeds.get(target).visible = isIntersecting;
  }
  schedule();
});

/**
 * Keeps `canvas` showing the snapshot at `path`. The function `intervalMs` returns the minimum time between two
 * fetches. A canvas with the class "detailed" keeps the snapshot's full resolution, for a magnifier.
 */
export function startFeed(canvas, path, intervalMs) {
  if (feeds.get(canvas)?.path === path) return;
  stopFeed(canvas);
  delete canvas.dataset.picture;
  feeds.set(canvas, { canvas, path, intervalMs, requestedAt: -Infinity, visible: false, busy: false, failed: false });
  visibilityObserver.observe(canvas);
}

export function stopFeed(canvas) {
  feeds.delete(canvas);
  visibilityObserver.unobserve(canvas);
}

const dueAt = ({ requestedAt, failed, intervalMs }) => requestedAt + (failed ? RETRY_MS : intervalMs());

/** Starts the fetches that are due, up to the limit, and sets a timer for the next one. */
function schedule() {
  clearTimeout(timer);
  if (document.hidden) return;
  // Pictures behind a dialog that fills the window would only slow down those in it.
  const front = find('dialog.bench[open]') ?? document;
  // The most overdue feed goes first, so a feed with a short interval gets more turns but starves no other.
  const waiting = [...feeds.values()].filter(({ canvas, visible, busy }) => visible && !busy && front.contains(canvas)).sort((a, b) => dueAt(a) - dueAt(b));
  for (const next of waiting.slice(0, MAX_CONCURRENT_FETCHES - fetching)) {
    const wait = dueAt(next) - performance.now();
    if (wait > 0) {
      timer = setTimeout(schedule, wait);
      return;
    }
    update(next);
  }
}

async function update(feed) {
  fetching += 1;
  Object.assign(feed, { busy: true, requestedAt: performance.now() });
  try {
    const bitmap = await fetchBitmap(feed.path);
    if (feeds.get(feed.canvas) === feed) draw(feed.canvas, bitmap);
    feed.failed = false;
  } catch {
    // The status line reports the cause. This only dims the old picture, so that it does not look live.
    feed.failed = true;
  }
  if (feeds.get(feed.canvas) === feed) feed.canvas.dataset.picture = feed.failed ? 'stale' : 'live';
  feed.busy = false;
  fetching -= 1;
  schedule();
}

/**
 * Draws a bitmap at no more than the resolution that the screen shows, because a phone has no memory for dozens of 4K
 * canvases.
 */
function draw(canvas, bitmap) {
  const scale = canvas.matches('.detailed') ? 1 : Math.min(1, (canvas.clientWidth * devicePixelRatio) / bitmap.width);
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.max(1, Math.round(side * scale)));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext('2d', { alpha: false });
  context.imageSmoothingQuality = 'medium';
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
}

document.addEventListener('visibilitychange', schedule);
document.addEventListener('close', schedule, true);

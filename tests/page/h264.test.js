// Checks that Chromium plays a recording from the GPU's H.264 encoder. `scripts/test.sh page` runs this test.
//
// SIMULATOR names the folder of the simulated Xavier's driver. Chromium is a user's decoder: it refuses a stream whose
// headers are wrong, and takes the crop and the colours from them.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { TIMEOUT_MS, launch, near } from './rig.js';

const [FPS, FRAMES, KEYFRAME_SECONDS] = [10, 14, 0.4];
/** The lowest PSNR of a decoded picture, in decibels. Its neighbours in time fall below this, and so do wrong colours. */
const MIN_PSNR = 35;

let rig;
before(async () => (rig = await launch()));
after(() => rig.close());

/** Records one view of a scene that slides sideways, and returns the MP4 file and a PNG of each frame, in Base64. */
function record(t, size) {
  const folder = mkdtempSync(join(tmpdir(), 'warpline-h264-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const env = { ...process.env, LD_LIBRARY_PATH: process.env.SIMULATOR };
  const warpline = (...words) => execFileSync(process.env.WARPLINE, words.map(String), { cwd: folder, env, stdio: 'pipe', timeout: 300000 });
  const read = (name) => readFileSync(join(folder, name), 'base64');

  // The colours are strong, so that a wrong matrix shows, and smooth, so that it matters little how chroma is enlarged.
  const scene = 'u = x + 2.25*n; rgb(0.5 + 0.3*sin(u/19), 0.5 + 0.3*cos(y/23), 0.35) + 0.15*sin(u/2)*cos(y/3)';
  warpline('render', scene, '--backend', 'cpu', '--size', size, '--fps', FPS, '--frames', FRAMES, '-o', 'scene.y4m');
  const view = ['run', '-i', 'scene.y4m', '--lens', 'equidistant', '--view', 'projection=source'];
  warpline(...view, '--backend', 'cuda', '--encoder', 'cuda', '--bitrate', '1M', '--keyframe-interval', KEYFRAME_SECONDS, '-o', 'view.mp4');
  warpline(...view, '--backend', 'cpu', '-o', '{n}.png');
  const pictures = readdirSync(folder).filter((name) => name.endsWith('.png')).sort();
  return { movie: read('view.mp4'), pictures: pictures.map(read) };
}

/** Runs in the page. Plays the movie to its end, and then compares each of its frames with every picture. */
async function play({ movie, pictures, fps, timeoutMs }) {
  const video = Object.assign(document.createElement('video'), { muted: true });
  const event = (name) =>
    new Promise((resolve, reject) => {
      video.addEventListener(name, resolve, { once: true });
      video.onerror = () => reject(new Error(video.error.message));
      setTimeout(() => reject(new Error(`no "${name}" event came, at ${video.currentTime} s`)), timeoutMs);
    });
  const blob = (base64, type) => new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))], { type });
  const pixels = (source) => {
    const context = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext('2d');
    context.drawImage(source, 0, 0);
    return context.getImageData(0, 0, video.videoWidth, video.videoHeight).data.filter((_, at) => at % 4 < 3);
  };
  const psnr = (a, b) => 10 * Math.log10((255 ** 2 * a.length) / a.reduce((sum, value, at) => sum + (value - b[at]) ** 2, 0));
  // This polls for the frame's timestamp, because a busy Chromium may never call `requestVideoFrameCallback` after a seek.
  const seek = async (frame) => {
    video.currentTime = (frame + 0.5) / fps;
    await event('seeked');
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const current = new VideoFrame(video);
      const seconds = current.timestamp / 1e6;
      current.close();
      if (Math.round(seconds * fps) === frame) return;
      if (performance.now() > deadline) throw new Error(`a seek to frame ${frame} shows the frame at ${seconds} s`);
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
  };

  document.body.append(video);
  video.src = URL.createObjectURL(blob(movie, 'video/mp4'));
  await Promise.all([event('ended'), video.play()]);
  const decoded = video.getVideoPlaybackQuality().totalVideoFrames;

  // A busy machine drops frames while it plays, so each one is fetched by seeking, which decodes from its keyframe.
  const expected = await Promise.all(pictures.map(async (png) => pixels(await createImageBitmap(blob(png, 'image/png')))));
  const scores = [];
  for (const frame of expected.keys()) {
    await seek(frame);
    const shown = pixels(video);
    scores.push(expected.map((picture) => psnr(shown, picture)));
  }
  return { size: `${video.videoWidth}x${video.videoHeight}`, seconds: video.duration, decoded, scores };
}

// Both sizes have an odd number of macroblocks each way, and are cropped. The tall one is BT.709, and the other BT.601.
for (const size of ['74x42', '42x580']) {
  test(`Chromium plays a ${size} recording from the GPU's encoder`, { timeout: 600000 }, async (t) => {
    const page = await rig.browser.newPage();
    t.after(() => page.close());
    const played = await page.evaluate(play, { ...record(t, size), fps: FPS, timeoutMs: TIMEOUT_MS });
    assert.deepEqual([played.size, played.decoded, played.scores.length], [size, FRAMES, FRAMES]);
    near(played.seconds, FRAMES / FPS, 0.5 / FPS);
    t.diagnostic(`PSNR: ${played.scores.map((scores, frame) => scores[frame].toFixed(1)).join(' ')}`);
    for (const [frame, scores] of played.scores.entries()) {
      const matches = [...scores.keys()].filter((picture) => scores[picture] >= MIN_PSNR);
      assert.deepEqual(matches, [frame], `frame ${frame} has these PSNRs against the pictures: ${scores.map(Math.round)}`);
    }
  });
}

// The URLs of the selected view, for recorders and for other programs.

import { address, token } from './api.js';
import { copy, createElement, find, renderIfChanged } from './dom.js';

/** The key in a view's `addresses` of each URL for a recorder, by label. */
const FOR_RECORDERS = { RTSP: 'rtsp', 'Sub-stream': 'rtsp_sub', ONVIF: 'onvif' };
/** The last part of the URL of each HTTP stream that a view offers, by label. */
const OVER_HTTP = { MJPEG: 'stream', 'H.264': 'stream.ts', JPEG: 'snapshot.jpg', Raw: 'stream.y4m' };

/** The URL is shown whole, wrapped at its slashes, because people type it into a recorder. It never holds the token. */
function recorderRow(label, url) {
  const button = createElement('button', { className: 'quiet', onclick: () => copy(url, button) }, 'Copy');
  button.setAttribute('aria-label', `Copy the ${label} address`);
  const parts = url.split(/(?=\/\w)/).flatMap((part) => [part, createElement('wbr')]);
  return createElement('li', {}, createElement('span', {}, label), createElement('code', {}, ...parts), button);
}

function httpRow(name, label, suffix) {
  const path = `views/${name}/${suffix}`;
  const link = createElement('a', { href: address(path), target: '_blank', rel: 'noreferrer' }, createElement('bdi', {}, address(path, false)));
  const button = createElement('button', { className: 'quiet' }, 'Copy');
  button.onclick = () => copy(address(path, find('#with-token input').checked), button);
  return createElement('li', {}, createElement('span', {}, label), link, button);
}

export function showAddresses({ name, addresses = {} }) {
  const urls = Object.entries(FOR_RECORDERS).map(([label, key]) => [label, addresses[key]]).filter(([, url]) => url);
  renderIfChanged(find('#recorder-addresses'), urls, () => urls.map(([label, url]) => recorderRow(label, url)));
  find('#no-rtsp').hidden = Boolean(addresses.rtsp);
  renderIfChanged(find('#addresses'), name, () => Object.entries(OVER_HTTP).map(([label, suffix]) => httpRow(name, label, suffix)));
  find('#with-token').hidden = !token;
}

// The client of the service's HTTP API. URLs are relative to the page, which a reverse proxy may serve under a path
// prefix.

const REQUEST_TIMEOUT_MS = 8000;

export const token = new URLSearchParams(location.search).get('token');

/** An error response from the service. Any other error means that the service could not be reached. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Returns the absolute URL of `path`, with a token in its query unless that is null. */
export function address(path, queryToken = token) {
  // The base is not `location.href`, because fetch rejects a URL that holds a user name and password.
  const url = new URL(path, location.origin + location.pathname);
  if (queryToken) url.searchParams.set('token', queryToken);
  return url.href;
}

/**
 * The 401 error, once the token has been rejected. It fails all later requests, as each would make the browser ask for
 * a password again.
 */
let authError = null;

async function send(method, path, body, signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS)) {
  if (authError) throw authError;
  const response = await fetch(address(path), {
    method,
    cache: 'no-store',
    signal,
    ...(body && { headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) }),
  });
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  const error = new ApiError(response.status, reply?.error ?? `The service answered with status ${response.status}.`);
  if (response.status === 401) authError = error;
  throw error;
}

/**
 * Sends a request, and returns the parsed JSON of the response, or null if the response is empty. `signal` replaces the
 * usual time limit.
 */
export async function request(method, path, body, signal) {
  const text = await (await send(method, path, body, signal)).text();
  return text ? JSON.parse(text) : null;
}

export async function fetchBitmap(path) {
  return createImageBitmap(await (await send('GET', path)).blob());
}

/**
 * Returns what a program that has only this token, or none, may do, or null if it is refused. The browser's own password
 * and cookie are left out.
 */
export async function accessWith(candidate) {
  const response = await fetch(address('api/access', candidate), { cache: 'no-store', credentials: 'omit', signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  if (response.status === 429) throw new ApiError(429, 'Too many tokens were wrong. Wait a few seconds, and try again.');
  return response.ok ? response.json() : null;
}

export const viewPath = (name) => `api/views/${encodeURIComponent(name)}`;
export const presetPath = (name, preset) => `${viewPath(name)}/presets/${encodeURIComponent(preset)}`;
export const maskPath = (name) => `api/masks/${encodeURIComponent(name)}`;

/** Asks where a point lies in the room, and in a view, or in the frame if `name` is null. */
export const locate = (name, query) => request('GET', `${name === null ? 'api' : viewPath(name)}/locate?${new URLSearchParams(query)}`);

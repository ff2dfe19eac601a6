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

/** Returns the absolute URL of `path`, with the page's token in its query unless `withToken` is false. */
export function address(path, withToken = true) {
  // The base is not `location.href`, because fetch rejects a URL that holds a user name and password.
  const url = new URL(path, location.origin + location.pathname);
  if (token && withToken) url.searchParams.set('token', token);
  return url.href;
}

/**
 * The 401 error, once the token has been rejected. It fails all later requests, as each would make the browser ask for
 * a password again.
 */
let authError = null;

async function send(method, path, body) {
  if (authError) throw authError;
  const timeout = new AbortController();
  setTimeout(() => timeout.abort(), REQUEST_TIMEOUT_MS);
  const response = await fetch(address(path), {
    method,
    cache: 'no-store',
    signal: timeout.signal,
    ...(body && { headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) }),
  });
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  const error = new ApiError(response.status, reply?.error ?? `The service answered with status ${response.status}.`);
  if (response.status === 401) authError = error;
  throw error;
}

/** Sends a request, and returns the parsed JSON of the response, or null if the response is empty. */
export async function request(method, path, body) {
  const text = await (await send(method, path, body)).text();
  return text ? JSON.parse(text) : null;
}

export async function fetchBitmap(path) {
  return createImageBitmap(await (await send('GET', path)).blob());
}

export const viewPath = (name) => `api/views/${encodeURIComponent(name)}`;
export const presetPath = (name, preset) => `${viewPath(name)}/presets/${encodeURIComponent(preset)}`;
export const maskPath = (name) => `api/masks/${encodeURIComponent(name)}`;
export const errorMessage = (error) => (error instanceof ApiError ? error.message : 'The service does not answer.');

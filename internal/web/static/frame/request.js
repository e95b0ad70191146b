// Talks to the server.

/** A longer query would not fit in a request's headers. It travels as a body, and stands in the address after "#?". */
const longQuery = 3000;

/** @param {URL} url */
export const isLong = (url) => url.search.length > longQuery;

/** @param {URL} url */
export const toAddress = (url) => (isLong(url) ? `${url.pathname}#${url.search}` : url.href);

/** @param {URL|Location} address */
export const fromAddress = (address) => new URL(address.hash.startsWith("#?") ? address.pathname + address.hash.slice(1) : address.href, address.href);

/** The URL that the address bar stands for. */
export const currentURL = () => fromAddress(location);

/**
 * Fetches a whole page, or a part of one. With a body it posts.
 * @param {URL} url
 * @param {"page"|"part"} wants
 * @param {AbortSignal} [signal]
 * @param {URLSearchParams} [body]
 */
export async function request(url, wants, signal, body) {
  const headers = { "Tarn-Wants": wants };
  const sent = !body && isLong(url)
    ? fetch(url.pathname, { signal, method: "POST", headers: { ...headers, "Tarn-Method": "GET" }, body: url.search.slice(1) })
    : fetch(url, { signal, method: body ? "POST" : "GET", headers, body });
  const response = await sent.catch(() => {
    throw new Error("The server cannot be reached. Check that it is running, and try again.");
  });
  if (response.status === 401) location.reload(); // which leads to the sign-in page, and back here
  return response;
}

/**
 * @param {Response} response
 * @param {"html"|"json"|"plain"} type
 */
export const isType = (response, type) => Boolean(response.headers.get("Content-Type")?.includes(type));

/**
 * Throws the server's reason for an answer that is not a success.
 * @param {Response} response
 */
export async function succeeded(response) {
  if (response.ok) return response;
  throw new Error(isType(response, "plain") ? (await response.text()).trim() : `The server answered with status ${response.status}. Try again.`);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

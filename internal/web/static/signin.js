// Signs in with the code in a link's fragment, and takes the code out of the address and the history.

function signInByLink() {
  const form = document.getElementById("sign-in");
  if (!(form instanceof HTMLFormElement)) return;
  const field = (/** @type {string} */ name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code) {
    history.replaceState(null, "", location.pathname);
    field("code").value = code;
    form.submit();
  } else if (location.hash.startsWith("#?")) {
    form.action = location.pathname + location.hash; // a long view's address, which the redirect keeps
  }
}

signInByLink();
addEventListener("hashchange", signInByLink);

export {};

// Going from 127.0.0.1 to the secret host name that has this browser's cookie.
// Not a module, so that it leaves before the first paint.

{
  const { origin: given, ask } = document.currentScript.dataset;
  const origin = given || localStorage.origin;
  const onward = origin + location.pathname + location.search + location.hash;
  const go = () => {
    localStorage.origin = origin;
    location.replace(onward);
  };
  const offer = (id, address) => {
    const part = document.getElementById(id);
    part.querySelector("a").href = address;
    part.hidden = false;
    document.getElementById("signed-out")?.remove();
  };

  if (given && navigator.vendor.startsWith("Apple")) {
    // Safari leaves `*.localhost` to the system, which may not resolve it.
    addEventListener("DOMContentLoaded", () =>
      fetch(`${origin}/favicon.ico`, { mode: "no-cors" }).then(go, () => offer("unresolved", `${location.href}&shared`)));
  } else if (given || (origin && ask === undefined)) go();
  else if (origin) addEventListener("DOMContentLoaded", () => offer("linked", onward));
}

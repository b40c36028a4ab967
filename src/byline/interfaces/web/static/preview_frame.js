// Runs first in each previewed page. It says where the frame is, and deals with links that would
// leave it. The site can undo all of this, so nothing that confines the site depends on it.

(() => {
  document.currentScript.remove();
  if (parent === top && parent !== window) follow();

  function follow() {
    const tell = (message, ports) => parent.postMessage(message, "*", ports);
    const path = () => location.pathname + location.search + location.hash;
    let told;
    let wanted = null; // A place to scroll back to, until the page is long enough for it.

    function tellPlace() {
      const place = { path: path(), left: scrollX, top: scrollY };
      if (!wanted && told !== (told = JSON.stringify(place))) tell({ place });
    }

    /** True if it has been dealt with here. */
    function visit(address, isNewTab) {
      const url = new URL(address, document.baseURI);
      if (["javascript:", "about:"].includes(url.protocol)) return false;
      if (["blob:", "data:"].includes(url.protocol)) {
        Object.assign(document.createElement("a"), { href: url, download: "" }).click();
      } else if (url.origin !== location.origin) tell({ leaving: url.href });
      else if (isNewTab) location.assign(url);
      else return false;
      return true;
    }

    const isElsewhere = (target) => !["", "_self"].includes(target) && !document.getElementsByName(target).length;
    const baseTarget = () => document.querySelector("base[target]")?.target ?? "";

    function onClick(event) {
      const link = event.composedPath().find((it) => it.matches?.("a[href], area[href]"));
      if (!link || event.defaultPrevented || event.button > 1) return;
      const address = link.getAttribute("href");
      const url = new URL(address, document.baseURI);
      if (link.hasAttribute("download") && (url.origin === location.origin || url.protocol === "data:")) {
        return link.removeAttribute("target");
      }
      const hasModifier = event.button === 1 || event.ctrlKey || event.metaKey || event.shiftKey;
      if (visit(address, hasModifier || isElsewhere(link.getAttribute("target") ?? baseTarget()))) event.preventDefault();
    }

    addEventListener("click", onClick);
    addEventListener("auxclick", onClick);
    addEventListener("submit", ({ target: form }) => {
      if (isElsewhere(form.getAttribute("target") ?? baseTarget())) form.setAttribute("target", "_self");
    });
    window.open = (address) => {
      if (address) visit(address, true);
      else tell({ leaving: "" });
      return null;
    };

    const replies = new MessageChannel();
    replies.port1.start();
    replies.port1.addEventListener("message", ({ data }) => {
      const until = Date.now() + 3000;
      wanted = data.scrollBack;
      (function scrollBack() {
        if (!wanted) return;
        scrollTo({ ...wanted, behavior: "instant" });
        const isThere = Math.abs(scrollY - wanted.top) < 1 && document.readyState === "complete";
        if (isThere || Date.now() > until) wanted = null;
        else setTimeout(scrollBack, 30);
      })();
    });
    for (const kind of ["wheel", "touchstart", "keydown", "pointerdown"]) {
      addEventListener(kind, () => (wanted = null), { passive: true });
    }
    addEventListener("scroll", tellPlace, { passive: true });
    setInterval(tellPlace, 250); // No event tells of pushState.
    tell({ arrived: path() }, [replies.port2]);
  }
})();

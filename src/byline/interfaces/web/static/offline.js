// Going back to the page as soon as Byline answers again.

document.querySelector("button").addEventListener("click", () => location.reload());

if (location.pathname !== "/offline") {
  setInterval(async () => {
    const response = document.hidden ? null : await fetch("/favicon.ico").catch(() => null);
    if (response?.ok) location.reload();
  }, 2000);
}

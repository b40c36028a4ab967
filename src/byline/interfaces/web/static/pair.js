// Taking the code from a scanned link. Nothing is used up until the button is pressed.

function takeCode() {
  if (location.pathname !== "/pair" || !location.hash) return;
  const { code } = document.querySelector("form").elements;
  code.value = location.hash.slice(1);
  for (const part of document.querySelectorAll("[data-typed]")) part.hidden = true;
  document.querySelector("[data-scanned]").hidden = false;
}

addEventListener("hashchange", takeCode);
takeCode();

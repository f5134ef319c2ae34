// Pointing at a lane, or at a cell, lights up everything in that access that belongs to the same lanes.
function point(event) {
  clear();
  const target = event.target.closest("[data-lanes]");
  if (!target) return;
  const lanes = new Set(target.dataset.lanes.split(" "));
  const access = target.closest(".access");
  access.classList.add("pointing");
  for (const each of access.querySelectorAll("[data-lanes]")) {
    if (each.dataset.lanes.split(" ").some((lane) => lanes.has(lane))) each.classList.add("lit");
  }
}
function clear() {
  for (const old of document.querySelectorAll(".lit, .pointing")) old.classList.remove("lit", "pointing");
}
document.documentElement.addEventListener("mouseleave", clear);
document.addEventListener("mouseover", point);
document.addEventListener("focusin", point);

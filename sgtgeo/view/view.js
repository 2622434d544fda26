// Selecting a mention, and filtering. One set of listeners serves every document, however many notebook cells bring this script.
(() => {
  if (window.sgtgeoListening) return;
  window.sgtgeoListening = true;

  const SHOWN = "mark:not(.sgtgeo-other)";
  const element = (name, ...children) => {
    const made = document.createElement(name);
    made.append(...children);
    return made;
  };
  const shortened = (text) => {
    const characters = [...text];
    return characters.length > 60 ? characters.slice(0, 59).join("") + "…" : text;
  };
  const piecesOf = (article, mark) => [...article.querySelectorAll(`mark[data-mention="${mark.dataset.mention}"]`)];

  function light(target, share) {
    target.classList.add("sgtgeo-lit");
    target.style.setProperty("--weight", share);
  }

  function clear(article) {
    for (const mark of article.querySelectorAll("[aria-current]")) mark.removeAttribute("aria-current");
    for (const run of article.querySelectorAll(".sgtgeo-lit")) run.classList.remove("sgtgeo-lit");
    for (const same of article.querySelectorAll(".sgtgeo-same")) same.classList.remove("sgtgeo-same");
    article.querySelector(".sgtgeo-details").replaceChildren();
    delete article.dataset.pinned;
  }

  function lightAttention(article, attention) {
    const runs = [...article.querySelectorAll("[data-at]")].map((run) => [Number(run.dataset.at), run]);
    const list = element("ol");
    attention.sort((a, b) => b[2] - a[2]);
    for (const [start, end, weight] of attention) {
      const share = weight / (attention[0][2] || 1);
      const covered = runs.filter(([at]) => start <= at && at < end).map(([, run]) => run);
      if (!covered.length) continue;
      // Heaviest first, so a run in several ranges keeps the greatest weight.
      for (const run of covered) if (!run.classList.contains("sgtgeo-lit")) light(run, share);
      const text = shortened(covered.map((run) => run.textContent).join(""));
      const item = element("li", element("bdi", text), " ", element("b", weight.toFixed(2)));
      Object.assign(item, { tabIndex: 0, title: `Go to characters ${start}-${end}` });
      item.dataset.target = covered[0].dataset.at;
      light(item, share);
      list.append(item);
    }
    return list;
  }

  // A preview follows the pointer, so it takes no focus and moves nothing.
  function select(article, mark, isPreview = false) {
    clear(article);
    const pieces = piecesOf(article, mark);
    for (const piece of pieces) piece.setAttribute("aria-current", "true");
    const { group } = mark.dataset;
    for (const same of article.querySelectorAll(`[data-group="${group}"], [data-entity="${group}"]`)) same.classList.add("sgtgeo-same");
    const runs = pieces.flatMap((piece) => [...piece.querySelectorAll("[data-at]")]);
    const name = element("b", element("bdi", shortened(runs.map((run) => run.textContent).join(""))));
    const details = article.querySelector(".sgtgeo-details");
    details.append(element("p", name, ` · ${mark.title}`));
    if (pieces[0].dataset.attention) {
      const list = lightAttention(article, JSON.parse(pieces[0].dataset.attention));
      details.append(element("p", "Attention weights:"), list);
    }
    if (!isPreview) {
      article.dataset.pinned = "";
      pieces[0].focus();
    }
    const bottom = mark.getBoundingClientRect().bottom;
    if (bottom <= details.getBoundingClientRect().top) return;
    if (isPreview) details.replaceChildren();
    else scrollBy(0, Math.max(bottom + 16 - (innerHeight - details.offsetHeight), 0));
  }

  function preview(article, target) {
    const mark = target.closest(SHOWN);
    if (mark && !mark.hasAttribute("aria-current") && !("pinned" in article.dataset)) select(article, mark, true);
  }

  function activate(article, target) {
    const mark = target.closest(SHOWN);
    const at = target.closest("[data-target]")?.dataset.target;
    const entity = target.closest("[data-entity]")?.dataset.entity;
    if (at) article.querySelector(`[data-at="${at}"]`).scrollIntoView({ block: "center" });
    else if (entity) select(article, article.querySelector(`mark[data-group="${entity}"]`));
    else if (mark && !(mark.hasAttribute("aria-current") && "pinned" in article.dataset)) select(article, mark);
    else if (!target.closest(".sgtgeo-details")) clear(article);
  }

  function onKey(article, target, event) {
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || target.matches("summary")) return;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === "Escape") clear(article);
    else if (event.key === "Enter" || event.key === " ") activate(article, target);
    else if (step && target.matches("mark")) {
      const marks = [...article.querySelectorAll(`${SHOWN}[tabindex]`)];
      select(article, marks[marks.indexOf(target) + step] ?? target);
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  function filter(controls) {
    const type = controls.querySelector("select").value;
    const wanted = controls.querySelector("input")?.checked ? `${SHOWN}:not(.sgtgeo-correct)` : type && SHOWN;
    const articles = [...document.querySelectorAll(".sgtgeo-document")];
    for (const article of articles) {
      clear(article);
      for (const mark of article.querySelectorAll("mark")) {
        const isOther = mark.classList.toggle("sgtgeo-other", Boolean(type) && mark.dataset.type !== type);
        if (mark.hasAttribute("tabindex")) mark.tabIndex = isOther ? -1 : 0;
      }
      for (const item of article.querySelectorAll("[data-entity]")) item.hidden = Boolean(type) && item.title !== type;
      article.hidden = Boolean(wanted) && !article.querySelector(wanted);
    }
    const shown = articles.filter((article) => !article.hidden).length;
    controls.querySelector("output").value = wanted ? `${shown} of ${articles.length} documents` : "";
  }

  for (const [type, handle] of [["click", activate], ["keydown", onKey], ["sgtgeo-preview", preview]]) {
    // Captured, because a notebook has its own uses for these keys; composedPath sees into its shadow roots.
    window.addEventListener(type, (event) => {
      const target = event.composedPath()[0];
      const article = target.closest?.(".sgtgeo-document");
      if (article) handle(article, target, event);
    }, true);
  }

  document.addEventListener("DOMContentLoaded", () => {
    const controls = document.querySelector(".sgtgeo-filters");
    if (!controls) return;
    const types = new Set([...document.querySelectorAll("mark")].map((mark) => mark.dataset.type));
    for (const type of [...types].sort()) controls.querySelector("select").append(new Option(type, type));
    controls.addEventListener("change", () => filter(controls));
  });
})();

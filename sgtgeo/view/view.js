// Selecting a mention. One pair of listeners serves every document, however many notebook cells bring this script.
(() => {
  if (window.sgtgeoListening) return;
  window.sgtgeoListening = true;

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
    article.querySelector(".sgtgeo-details").replaceChildren();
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

  function select(article, mark) {
    clear(article);
    const pieces = piecesOf(article, mark);
    for (const piece of pieces) piece.setAttribute("aria-current", "true");
    pieces[0].focus();
    const name = element("b", element("bdi", shortened(pieces.map((piece) => piece.textContent).join(""))));
    const summary = element("p", name, ` · ${mark.title}`);
    const details = article.querySelector(".sgtgeo-details");
    details.append(summary);
    if (pieces[0].dataset.attention) {
      summary.append(" · attended to:");
      details.append(lightAttention(article, JSON.parse(pieces[0].dataset.attention)));
    }
  }

  function activate(article, target) {
    const mark = target.closest("mark");
    const at = target.closest("[data-target]")?.dataset.target;
    if (at) article.querySelector(`[data-at="${at}"]`).scrollIntoView({ block: "center" });
    else if (mark && !mark.hasAttribute("aria-current")) select(article, mark);
    else if (!target.closest(".sgtgeo-details")) clear(article);
  }

  function onKey(article, target, event) {
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === "Escape") clear(article);
    else if (event.key === "Enter" || event.key === " ") activate(article, target);
    else if (step && target.matches("mark")) {
      const marks = [...article.querySelectorAll("mark[tabindex]")];
      select(article, marks[marks.indexOf(target) + step] ?? target);
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  for (const [type, handle] of [["click", activate], ["keydown", onKey]]) {
    // Captured, because a notebook has its own uses for these keys; composedPath sees into its shadow roots.
    window.addEventListener(type, (event) => {
      const target = event.composedPath()[0];
      const article = target.closest?.(".sgtgeo-document");
      if (article) handle(article, target, event);
    }, true);
  }
})();

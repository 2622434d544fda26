// Asking the server, the threshold, and twins. view.js selects a mention and lights what it attended to.
(() => {
  const [form, text, threshold, shown, token, status, result] =
    ["form", "text", "threshold", "shown", "token", "status", "result"].map((id) => document.getElementById(id));
  let answer = null;
  let asking = null;

  const mentionOf = (mark) => answer.mentions[mark.dataset.mention];

  function say(message, failed = false) {
    status.textContent = message;
    status.classList.toggle("failed", failed);
  }

  function draw() {
    shown.value = threshold.valueAsNumber.toFixed(2);
    if (!answer) return;
    const article = answer.article.cloneNode(true);
    const isKept = (mention) => mention.score >= threshold.valueAsNumber;
    for (const mark of article.querySelectorAll("mark")) {
      if (!isKept(mentionOf(mark))) mark.replaceWith(...mark.childNodes);
    }
    const kept = answer.mentions.filter(isKept);
    for (const key of article.querySelectorAll(".sgtgeo-legend li:has(b)")) {
      const count = kept.filter(({ label }) => label === key.querySelector("bdi").textContent).length;
      key.querySelector("b").textContent = count;
    }
    result.replaceChildren(article);
    say(`${kept.length} ${kept.length === 1 ? "entity" : "entities"}`);
  }

  async function ask(event) {
    event.preventDefault();
    asking?.abort();
    const { signal } = (asking = new AbortController());
    say("Tagging…");
    try {
      const response = await fetch("view", {
        method: "POST",
        headers: { "Content-Type": "application/json", ...(token.value && { Authorization: `Bearer ${token.value}` }) },
        body: JSON.stringify({ text: text.value }),
        signal,
      });
      const body = await response.json();
      if (!response.ok) throw new Error(response.status === 401 ? "Give the server's token." : body.detail);
      const parsed = document.createElement("template");
      parsed.innerHTML = body.html;
      answer = { article: parsed.content.querySelector("article"), mentions: body.mentions };
      draw();
    } catch (error) {
      if (signal.aborted) return;
      answer = null;
      result.replaceChildren();
      say(error.message, true);
    }
  }

  function point({ target }) {
    const mark = target.closest("mark");
    if (!mark || mark.hasAttribute("aria-current")) return;
    // Selecting takes the focus and may scroll, which a passing pointer must not do.
    const [focused, x, y] = [document.activeElement, scrollX, scrollY];
    mark.click();
    if (form.contains(focused)) focused.focus({ preventScroll: true });
    scrollTo(x, y);
  }

  function outlineTwins() {
    const selected = result.querySelector("mark[aria-current]");
    for (const mark of result.querySelectorAll("mark")) {
      const isOther = selected !== null && !mark.hasAttribute("aria-current");
      mark.classList.toggle("twin", isOther && mentionOf(mark).name === mentionOf(selected).name);
    }
  }

  form.addEventListener("submit", ask);
  text.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  threshold.addEventListener("input", draw);
  // A finger's tap selects through its click.
  result.addEventListener("pointerover", (event) => event.pointerType === "touch" || point(event));
  new MutationObserver(outlineTwins).observe(result, { subtree: true, attributeFilter: ["aria-current"] });
  draw();
})();

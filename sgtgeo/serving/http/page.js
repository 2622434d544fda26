// Asking the server, the threshold, and twins. view.js selects a mention and lights what it attended to.
(() => {
  const [form, text, threshold, shown, token, status, result] =
    ["form", "text", "threshold", "shown", "token", "status", "result"].map((id) => document.getElementById(id));
  let answer = null;
  let asking = null;
  let failure = "";

  const mentionOf = (mark) => answer.mentions[mark.dataset.mention];
  const isKept = (mention) => mention.score >= threshold.valueAsNumber;

  // An answer shows only under the text that it is for.
  function draw() {
    shown.value = threshold.valueAsNumber.toFixed(2);
    const kept = answer?.text === text.value ? answer.mentions.filter(isKept) : null;
    const count = kept ? `${kept.length} ${kept.length === 1 ? "entity" : "entities"}` : "";
    status.textContent = asking ? "Tagging…" : failure || count;
    status.classList.toggle("failed", Boolean(failure));
    if (!kept) return result.replaceChildren();
    const article = answer.article.cloneNode(true);
    for (const mark of article.querySelectorAll("mark")) {
      if (!isKept(mentionOf(mark))) mark.replaceWith(...mark.querySelectorAll(":scope > :not(small)"));
    }
    for (const key of article.querySelectorAll(".sgtgeo-legend li:has(b)")) {
      const type = key.querySelector("bdi").textContent;
      key.querySelector("b").textContent = kept.filter(({ label }) => label === type).length;
    }
    for (const item of article.querySelectorAll("[data-entity]")) {
      const count = article.querySelectorAll(`mark[tabindex][data-group="${item.dataset.entity}"]`).length;
      if (count) item.querySelector("b").textContent = count;
      else item.remove();
    }
    result.replaceChildren(article);
  }

  async function fetchAnswer(signal) {
    const [sent, secret] = [text.value, token.value.trim()];
    const wrongToken = "The token is wrong. It is the server's SGTGEO_TOKEN.";
    if (/[^ -~]/.test(secret)) throw new Error(wrongToken);
    const response = await fetch("view", {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(secret && { Authorization: `Bearer ${secret}` }) },
      body: JSON.stringify({ text: sent }),
      signal,
    }).catch(() => {
      throw new Error("The server does not answer. Check that it runs, and try again.");
    });
    if (response.status === 401) throw new Error(secret ? wrongToken : "Give the server's token.");
    const body = await response.json().catch(() => null);
    if (!body?.html) {
      throw new Error(body?.detail ?? `Status ${response.status} came with no result, perhaps from a proxy. Try again.`);
    }
    const parsed = document.createElement("template");
    parsed.innerHTML = body.html;
    return { text: sent, article: parsed.content.querySelector("article"), mentions: body.mentions };
  }

  function restart(request) {
    asking?.abort();
    [asking, failure] = [request, ""];
    draw();
  }

  async function ask(event) {
    event.preventDefault();
    restart(new AbortController());
    const { signal } = asking;
    try {
      answer = await fetchAnswer(signal);
    } catch (error) {
      if (!signal.aborted) failure = error.message;
    }
    if (signal.aborted) return;
    asking = null;
    draw();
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
  text.addEventListener("input", () => restart(null));
  threshold.addEventListener("input", draw);
  // A finger's tap selects through its click.
  result.addEventListener("pointerover", ({ pointerType, target }) => {
    if (pointerType !== "touch") target.dispatchEvent(new Event("sgtgeo-preview"));
  });
  new MutationObserver(outlineTwins).observe(result, { subtree: true, attributeFilter: ["aria-current"] });
  draw();
})();

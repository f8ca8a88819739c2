// Keeps a monitor's dashboard up to date, and says so when it cannot.
{
  const [main, banner] = [document.querySelector("main"), document.createElement("p")];
  let [shown, held, reached] = ["", false, null];
  Object.assign(banner, { className: "offline", role: "alert", hidden: true });
  main.before(banner);
  // Drawing again would take a slider from under the pointer.
  addEventListener("pointerdown", (event) => (held = event.target.matches("input")));
  for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (held = false));

  async function refresh() {
    try {
      const answer = await fetch("dashboard.json", { signal: AbortSignal.timeout(60000) });
      if (!answer.ok) throw new Error(answer.statusText);
      const text = await answer.text();
      if (text !== shown && !held) scorefold.draw(main, JSON.parse((shown = text)));
      [reached, banner.hidden] = [new Date(), true];
    } catch {
      banner.textContent = `The monitor does not answer.${reached ? ` This is from ${reached.toLocaleString()}.` : ""}`;
      banner.hidden = false;
    }
  }

  (async () => {
    for (;;) {
      if (!document.hidden) await refresh();
      await new Promise((resume) => setTimeout(resume, 1500));
    }
  })();
}

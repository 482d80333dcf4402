// Appended to a report: works its controls, and writes down what a reader would see.
addEventListener("load", () => {
  const visible = selector => [...document.querySelectorAll(selector)].filter(it => it.checkVisibility());
  const seen = [];
  const look = label => {
    const ops = selector => visible(selector).map(it => it.dataset.op).join(",");
    seen.push(`${label}: rows ${ops("#matrix tbody tr")}; findings ${ops("article")}`);
  };
  const choose = (name, value) => {
    const form = document.forms[0];
    form.reset();
    form.elements[name].value = value;
    form.dispatchEvent(new Event("input"));
    look(`${name}=${value}`);
  };
  look("at first");
  choose("verdict", "fail");
  choose("dtype", "f64");
  choose("family", "unary");
  choose("op", "MAX");
  choose("op", "");
  const link = visible("#matrix a")[0];
  link.focus();
  seen.push(`focus: ${document.activeElement.ariaLabel} ${link.textContent}`);
  link.click();
  seen.push(`target: ${document.querySelector(":target").dataset.op}`);
  const reproduction = document.querySelector(":target pre").textContent;
  document.body.textContent = `BEGIN\n${seen.join("\n")}\nCOPY${reproduction}\nEND`;
});

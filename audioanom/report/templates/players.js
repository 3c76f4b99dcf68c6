"use strict";
// One clip plays at a time. The event does not bubble, so it is caught on its way down.
document.addEventListener("play", ({ target }) => {
  for (const clip of document.querySelectorAll("audio")) if (clip !== target) clip.pause();
}, true);


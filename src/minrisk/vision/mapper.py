"""From the pixels of a picture to the codes of a map."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from minrisk.core.arrays import Flags, Numbers, as_floats, log
from minrisk.core.errors import InputError
from minrisk.decision.bayes import leaders
from minrisk.decision.decision import Cause, Decision
from minrisk.evaluation.minimum_risk import MinimumRisk
from minrisk.files.images import Picture
from minrisk.files.legends import MOST_CLASSES, colours_of
from minrisk.files.maps import Bytes

NODATA, DOUBTFUL, UNKNOWN = 0, 254, 255
NO_CONFIDENCE = 255
MOST_SMOOTHING = 51
_BLOCK_CELLS = 2**18  # a block's features and evidence, which stay in cache


class Mapper:
    """Decides pixels by a model, whose features (d, n) a function makes of bands (bands, n).

    `codes` are those of its classes. The map shows actions, and any that is no class gets the
    lowest free code. `legend` is {code: (name, colour)}, with any colours that were `chosen`.
    """

    def __init__(
        self,
        model: MinimumRisk,
        codes: list[int],
        features: Callable[[Numbers], Numbers],
        smooth: int,
        chosen: Mapping[Any, str],
        notes: list[str],
    ) -> None:
        if smooth not in range(1, MOST_SMOOTHING + 1, 2):
            raise InputError(
                f"The window to smooth over must be odd, from 1 to {MOST_SMOOTHING} pixels wide, "
                f"not {smooth!r}."
            )
        self.model, self.features, self.smooth, self.notes = model, features, int(smooth), notes
        self.width = model.n_features_in_ + len(codes)
        terms, names = model.terms_, [str(label) for label in model.classes_.tolist()]
        code_of = dict(zip(names, codes, strict=True))
        spare = [code for code in range(1, MOST_CLASSES + 1) if code not in codes]
        actions = [str(action) for action in terms.actions.tolist()]
        code_of |= zip((name for name in actions if name not in names), spare, strict=False)
        if not code_of.keys() >= set(actions):
            raise InputError(f"A map holds at most {MOST_CLASSES} classes and other actions.")
        colours = dict(zip(code_of, colours_of(list(code_of), chosen), strict=True))
        self.legend = {code_of[name]: (name, colours[name]) for name in actions}
        if terms.cut < np.inf:
            self.legend[DOUBTFUL] = "doubtful", "#b0b0b0"
        if terms.fallback is None:
            self.legend[UNKNOWN] = str(terms.otherwise or "unknown"), "#202020"
        self.codes = np.array([code_of[name] for name in actions], np.uint8)
        self.unknown = UNKNOWN if terms.fallback is None else self.codes[terms.fallback]

    @property
    def is_plain(self) -> bool:
        """Whether the most probable class and the box around the training pixels decide it all."""
        terms, cut = self.model.terms_, self.model.novelty_cut_
        is_free = terms.policy.loss is None and terms.policy.priors is None and terms.cut == np.inf
        return is_free and cut in (None, np.inf) and self.smooth == 1

    def _most_probable(self, features: Numbers) -> Bytes:
        """What `MinimumRisk.decide` says under a plain policy, with no posterior worked out."""
        classifier, novelty = self.model.classifier_, self.model.novelty_
        codes, log_priors = np.empty(features.shape[1], np.uint8), classifier._log_priors
        size = max(1024, _BLOCK_CELLS // self.width // 64 * 64)
        for block in (slice(start, start + size) for start in range(0, len(codes), size)):
            evidence = classifier._ranking(as_floats(features[:, block].T))
            chosen = leaders(evidence, log_priors)
            self.codes.take(chosen, out=codes[block], mode="clip")
            if not evidence.min() > -np.inf and not np.isfinite(evidence).any(axis=1).all():
                codes[block][~np.isfinite(evidence).any(axis=1)] = self.unknown
        if novelty is not None and self.model.novelty_cut_ is not None:
            for plane, low, high in zip(features, novelty.low, novelty.high, strict=True):
                if plane.min() < low or plane.max() > high:
                    codes[(plane < low) | (plane > high)] = self.unknown
        return codes

    def _smoothed(self, decision: Decision, valid: Flags) -> Decision:
        """Decides again, by the mean posteriors of the known pixels in a window around each."""
        from scipy.ndimage import uniform_filter

        is_known = decision.causes <= Cause.DOUBT
        layer, means = np.zeros(valid.shape), np.empty_like(decision.posteriors)
        for k, posteriors in enumerate(decision.posteriors.T):
            layer[valid] = posteriors * is_known
            means[:, k] = uniform_filter(layer, self.smooth, mode="constant")[valid]
        terms = replace(decision.terms, own_priors=decision.terms.priors)
        return terms.decide(log(means.clip(1e-300)), decision.causes * ~is_known)

    def _decided(self, decision: Decision) -> tuple[Bytes, Bytes]:
        codes, is_unknown = self.codes[decision.best_action], decision.causes > Cause.DOUBT
        codes[decision.causes == Cause.DOUBT], codes[is_unknown] = DOUBTFUL, self.unknown
        best = np.take_along_axis(decision.posteriors, decision.chosen[:, None], 1)[:, 0]
        return codes, (best * 100 + 0.5).astype(np.uint8) * ~is_unknown

    def layers(self, picture: Picture, with_confidence: bool = False) -> Bytes:
        """Codes and, if asked, the percent posterior of the likeliest class: (1 or 2, h, w)."""
        valid, count = picture.valid, 1 + with_confidence
        layers = np.empty((count, *valid.shape), np.uint8)
        layers[0], layers[1:] = NODATA, NO_CONFIDENCE
        if not valid.any():
            return layers
        where = slice(None) if valid.all() else valid.ravel()
        planes = picture.values.transpose(2, 0, 1).reshape(-1, valid.size)
        features = self.features(planes if valid.all() else np.stack([p[where] for p in planes]))
        if self.is_plain and not with_confidence:
            results: Any = [self._most_probable(features)]
        else:
            decision = self.model.decide(features.T)
            results = self._decided(
                self._smoothed(decision, valid) if self.smooth > 1 else decision
            )
        for layer, result in zip(layers, results, strict=False):
            layer.reshape(-1)[where] = result
        return layers

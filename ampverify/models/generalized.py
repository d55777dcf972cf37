"""The base of the measurement models that have a `channel` setting."""

from dataclasses import replace

import attrs
lazy import numpy as np

from ampverify.models.channels import CHANNELS, Channel
from ampverify.models.measurement import NOISE_VAR_LIMITS, MeasurementModel, declare_ratio
from ampverify.models.setting import declare_setting


def _describe_default(attribute: str) -> str:
    """Return the usual value of a channel's attribute, and each channel's that differs."""
    usual = getattr(Channel, attribute)
    values = {name: getattr(channel, attribute) for name, channel in CHANNELS.items()}
    others = [f"{value:.2g} if {name}" for name, value in values.items() if value != usual]
    return ", or ".join([f"{usual:g}", *others])


@attrs.frozen(kw_only=True, slots=False)
class GeneralizedModel(MeasurementModel):
    channel: str = declare_setting(
        "gaussian",
        "The channel from A x to y; probit is the same as sign.",
        choices=tuple(CHANNELS),
    )
    ratio: float = declare_ratio(
        attrs.Factory(lambda model: model.channel_type.default_ratio, takes_self=True),
        _describe_default("default_ratio"),
    )
    noise_var: float = declare_setting(
        attrs.Factory(lambda model: model.channel_type.default_noise_var, takes_self=True),
        "The variance of the noise in the channel.",
        value_type=float,
        limits=NOISE_VAR_LIMITS,
        default_text=_describe_default("default_noise_var"),
    )
    bits: int = declare_setting(
        3, "The resolution of the quantized channel.", value_type=int, limits=(1, 12)
    )

    @property
    def channel_type(self) -> type[Channel]:
        return CHANNELS[self.channel]

    def create_channel(self, signal: np.ndarray) -> Channel:
        return replace(super().create_channel(signal), bits=self.bits)

    def list_checks(self) -> list[str]:
        return [*super().list_checks(), *self.list_denoiser_checks()]

"""The values of the `channel` setting, one per file, and their registry."""

from ampverify.models.channels.channel import Channel
from ampverify.models.channels.gaussian import GaussianChannel
from ampverify.models.channels.logistic import LogisticChannel
from ampverify.models.channels.modulus import ModulusChannel
from ampverify.models.channels.quantized import QuantizedChannel
from ampverify.models.channels.sign import SignChannel

CHANNELS: dict[str, type[Channel]] = {
    "gaussian": GaussianChannel,
    "sign": SignChannel,
    "probit": SignChannel,
    "logistic": LogisticChannel,
    "quantized": QuantizedChannel,
    "modulus": ModulusChannel,
}

"""Network definitions. Convolutions are dense, with channel counts in multiples of 8, to suit Arm's int8 kernels.

Attribute names are the keys of the `.pt` checkpoints: renaming one breaks stored weights.
"""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn import functional

from signscout.model.alphabet import ALPHABET
from signscout.model.weights.signature import LARGE_RECOGNIZER
from signscout.pipeline.vision.accents import ACCENTS
from signscout.pipeline.vision.layout import LAYOUT_CHANNELS

OUTPUT_COUNT = (
    1 + len(ALPHABET) + 1 + len(ACCENTS) + LAYOUT_CHANNELS
)  # the CTC blank, the alphabet, case, accents and layout


def build_conv_block(
    in_channels: int,
    out_channels: int,
    kernel: int | tuple[int, int] = 3,
    stride: int | tuple[int, int] = 1,
    padding: int | tuple[int, int] = 1,
) -> nn.Sequential:
    convolution = nn.Conv2d(in_channels, out_channels, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


class Detector(nn.Module):
    """Maps local contrast (N, 3, H, W), with H and W multiples of 32, to (N, 24, H / 8, W / 8).

    Channels 0-15 are the logits of a 4 x 4 patch of the half-resolution text mask, which covers the middle half of each
    line's height. 16 is log2(cap height / 12 px); 17 and 18 are the cosine and sine of twice the line's angle. 19 is
    the box quality logit: how well channels 0-18 fit the line. 20-23 pad the count to a multiple of 8.
    """

    def __init__(self) -> None:
        super().__init__()
        self.to_8 = nn.Sequential(build_conv_block(3, 24, 4, 4, 0), build_conv_block(24, 32, stride=2))
        self.to_16 = nn.Sequential(build_conv_block(32, 48, stride=2), build_conv_block(48, 48))
        self.to_32 = nn.Sequential(
            build_conv_block(48, 64, stride=2), build_conv_block(64, 64), build_conv_block(64, 48, 1, padding=0)
        )
        self.from_16 = build_conv_block(48, 32, 1, padding=0)
        self.head = nn.Sequential(build_conv_block(32, 32), nn.Conv2d(32, 24, 1))

    def forward(self, contrast: Tensor) -> Tensor:
        features_8 = self.to_8(contrast)
        features_16 = self.to_16(features_8)
        features_16 = features_16 + functional.interpolate(self.to_32(features_16), scale_factor=2.0)
        return self.head(features_8 + functional.interpolate(self.from_16(features_16), scale_factor=2.0))


class Recognizer(nn.Module):
    """A CRNN that maps standardized line crops (N, 1, 32, W) to (W / 4, N, output_count).

    The last four outputs of each column are the layout: the logit that the text is occluded there, the logit that the
    line is upside down, the downward offset of its centre in units of 19 px, and log2(cap height / 19 px).
    """

    def __init__(self, output_count: int = OUTPUT_COUNT) -> None:
        super().__init__()
        self.features = nn.Sequential(
            build_conv_block(1, 32, 5, 2, 2),
            build_conv_block(32, 64, stride=2),
            build_conv_block(64, 64),
            build_conv_block(64, 96, stride=(2, 1)),
            build_conv_block(96, 192, (4, 1), padding=0),
        )
        self.neighbours = build_conv_block(192, 192, (1, 3), padding=(0, 1))
        self.context = nn.LSTM(192, 96, bidirectional=True)
        self.classes = nn.Linear(192, output_count)

    def forward(self, lines: Tensor) -> Tensor:
        columns = self.features(lines)
        columns = (columns + self.neighbours(columns))[:, :, 0].permute(2, 0, 1)
        # The residual connection around the LSTM gives the convolutions useful gradients from the first step.
        return self.classes(columns + self.context(columns)[0])


class ResidualBlock(nn.Module):
    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.first = build_conv_block(channel_count, channel_count)
        self.second = build_conv_block(channel_count, channel_count)[:2]  # the ReLU follows the sum
        nn.init.constant_(self.second.get_parameter("1.weight"), 0.2)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.second(self.first(features)))


class LargeRecognizer(Recognizer):
    """The second stage of the cascade. It has the signature of `Recognizer`, and nine times its cost by default."""

    def __init__(self, channel_counts: tuple[int, int, int, int] = (48, 96, 160, 320)) -> None:
        nn.Module.__init__(self)
        stem, lower, upper, column = channel_counts
        self.features = nn.Sequential(
            build_conv_block(1, stem, 5, 2, 2),
            build_conv_block(stem, stem),
            build_conv_block(stem, lower, stride=2),
            ResidualBlock(lower),
            ResidualBlock(lower),
            build_conv_block(lower, upper, stride=(2, 1)),
            ResidualBlock(upper),
            ResidualBlock(upper),
            build_conv_block(upper, column, (4, 1), padding=0),
        )
        self.neighbours = build_conv_block(column, column, (1, 3), padding=(0, 1))
        self.context = nn.LSTM(column, column // 2, num_layers=2, bidirectional=True)
        self.classes = nn.Linear(column, OUTPUT_COUNT)


NETWORKS: dict[str, type[nn.Module]] = {"detector": Detector, "recognizer": Recognizer}  # those that ship
TRAINABLE_NETWORKS = NETWORKS | {LARGE_RECOGNIZER: LargeRecognizer}

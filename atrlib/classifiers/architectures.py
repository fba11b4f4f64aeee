"""The layers of the two built-in networks. Needs the torch extra."""

from collections import OrderedDict

import torch
from torch import nn

RESNET_WEIGHTS = "timm/resnet18.a1_in1k"


def aconvnet(classes: int, bands: int) -> nn.Module:
    """Chen, Wang, Xu and Jin, IEEE TGRS 54(8), 2016, for 88 x 88 pixels."""
    network = nn.Sequential(
        *(nn.Conv2d(bands, 16, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(32, 64, 6), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(64, 128, 5), nn.ReLU(), nn.Dropout(0.5)),
        *(nn.Conv2d(128, classes, 3), nn.Flatten()),
    )
    for layer in list(network)[:-2]:
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def resnet18(classes: int, bands: int, pretrained: bool) -> nn.Module:
    """He, Zhang, Ren and Sun, CVPR 2016, with the layers named as in the ImageNet weights."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(bands, 64, 7, 2, 3, bias=False),
        bn1=nn.BatchNorm2d(64),
        relu=nn.ReLU(),
        maxpool=nn.MaxPool2d(3, 2, 1),
    )
    for number, (inputs, outputs) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        layers[f"layer{number}"] = nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
    layers.update(pool=nn.AdaptiveAvgPool2d(1), flat=nn.Flatten(), fc=nn.Linear(512, classes))
    network = nn.Sequential(layers)
    if pretrained:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        weights = load_file(hf_hub_download(RESNET_WEIGHTS, "model.safetensors"))
        grey = weights["conv1.weight"].sum(dim=1, keepdim=True)
        weights["conv1.weight"] = grey.repeat(1, bands, 1, 1) / bands
        network.load_state_dict(weights | layers["fc"].state_dict(prefix="fc."))
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(images)).relu()))
        return (self.downsample(images) + change).relu()

# The same network on raw pixels from 0 to 255, to show what scaling is worth.
extends: fashion_mnist.yaml
preprocess: {scale: none}

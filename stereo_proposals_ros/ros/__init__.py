"""The ROS 2 node."""

# Logged once the node has compiled its kernels and subscribed to its inputs.
READY_MESSAGE = 'ready for images'

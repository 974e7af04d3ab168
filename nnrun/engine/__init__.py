"""The only TensorFlow and Keras. They run in a process of their own, behind `client.Engine`."""

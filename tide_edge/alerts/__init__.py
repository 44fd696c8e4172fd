"""The conditions to watch for, and sending alerts to webhooks, messaging services and MQTT."""

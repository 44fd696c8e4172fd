"""Sends alerts, with their pictures, to webhooks, messaging services and MQTT brokers."""

"""Serializers, messages and the care report, shared by the integration and the command."""

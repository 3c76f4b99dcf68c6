"""Teaching a fitted `monitor` that some of its alarms are normal, without its training audio."""

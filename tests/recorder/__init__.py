"""Drives ONVIF with onvif-zeep-async, the library of Frigate and Home Assistant. `scripts/test.sh onvif` runs it."""

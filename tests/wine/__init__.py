"""Tests warpline.exe and the Windows wheel under Wine. The suite `wine` sets them up."""

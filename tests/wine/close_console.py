"""Does to the named program what Windows does when its console closes, which Wine does not imitate.

Windows starts a thread in the process at CtrlRoutine. It ends the process when that returns, or after five seconds.
"""

import ctypes
import sys
from ctypes import c_void_p

assert sys.platform == "win32"
CTRL_CLOSE_EVENT, PROCESS_ALL_ACCESS = 2, 0x1FFFFF
kernel = ctypes.WinDLL("kernel32")


def is_wanted(process: int) -> bool:
    path, room = ctypes.create_unicode_buffer(1000), ctypes.c_ulong(1000)
    kernel.QueryFullProcessImageNameW(process, 0, path, ctypes.byref(room))
    return path.value.endswith("\\" + sys.argv[1])


numbers = (ctypes.c_ulong * 1000)()
kernel.K32EnumProcesses(numbers, ctypes.sizeof(numbers), ctypes.byref(ctypes.c_ulong()))
[process] = filter(is_wanted, (kernel.OpenProcess(PROCESS_ALL_ACCESS, False, number) for number in numbers if number))
routine = ctypes.cast(ctypes.WinDLL("kernelbase").CtrlRoutine, c_void_p)
thread = kernel.CreateRemoteThread(process, None, None, routine, c_void_p(CTRL_CLOSE_EVENT), 0, None)
assert thread
kernel.WaitForSingleObject(thread, 5000)
kernel.TerminateProcess(process, 1)

// Events of a profiler trace.

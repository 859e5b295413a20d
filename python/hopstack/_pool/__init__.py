"""Workers that outlive their tasks. `_speedups/pool.py` declares what they rely on."""

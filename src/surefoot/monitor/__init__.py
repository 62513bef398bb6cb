"""Production traffic: received, made into trials, and watched."""

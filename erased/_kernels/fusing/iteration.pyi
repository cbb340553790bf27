IDLE: str

from manydoor._local_gateway import LocalGateway as LocalGateway
